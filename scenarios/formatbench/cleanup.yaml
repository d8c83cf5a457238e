params:
  cleanup:
    help: A run's repos.txt. Delete the keys under each prefix in it, and measure nothing.
    default: ""
    type: path
    env: CLEANUP
    instead: cleanup

routines:
  delete:
    - id: deleted
      s3: {endpoint: "${{ endpoint }}", bucket: "${{ bucket }}", delete: "${{ prefixes }}"}

  cleanup:
    - gate: {name: -bucket or BUCKET says where to delete, that: params.bucket != ''}
    - run: [test, -f, "${{ params.cleanup }}"] # or it would be taken for a glob
    - {id: list, scrape: {file: "${{ params.cleanup }}"}}
    - let:
        endpoint: params.endpoint
        bucket: params.bucket
        lines: >-
          list.value.replace('\ufeff', '\n').split('\n') | pluck(it | trim) | where(it != '' and not it.startswith('#'))
        # ORG/BUILD-REPO-UUID, which no other repository's keys start with. A line may have either spelling's ending.
        uuid: "'[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}'"
        pattern: "'^(?!.*' ~ uuid ~ '.*' ~ uuid ~ ')([^/\\\\s]+/)+[^/\\\\s]+-[^/\\\\s]+-' ~ uuid ~ '([.]git)?/?$'"
        stems: >-
          lines | where(it is search(pattern)) | pluck(it.removesuffix('/').removesuffix('.git'))
          | unique(case_sensitive=true)
        prefixes: (stems | pluck(it ~ '/')) + (stems | pluck(it ~ '.git/'))
        others: lines | where(it is not search(pattern))
    - assert:
        name: every line is the prefix of one cell; nothing is deleted for the others
        that: others == []
    - {id: done, call: delete, if: stems | count > 0}
    - record:
        prefixes: stems | count
        deleted_keys: done.deleted.keys if stems else 0
