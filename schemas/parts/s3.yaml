# Object storage: a probe, a verb and a load driver.
probe:
  properties:
    s3:
      doc: List a bucket, page by page. The value has `keys` and `bytes`, the totals.
      required: [bucket]
      properties:
        endpoint: &endpoint
          doc: "The service's URL. Absent or empty: `AWS_ENDPOINT_URL` if it is set, or else AWS."
          is: text
        bucket: &bucket {doc: The bucket's name., is: text}
        region: &region {doc: "Absent or empty: from the AWS variables or profile, or else `us-east-1`.", is: text}
        access_key: &access_key
          doc: "With `secret_key`. Absent or empty: the usual AWS chain, which also sees `env_file`."
          is: text
        secret_key: &secret_key {doc: "With `access_key`. Give a real one through a `secret` param.", is: text}
        prefixes: {doc: "Count only the keys under these, each key once. None may be empty.", is: texts}

step:
  one_of: [s3]
  properties:
    s3:
      doc: Create a bucket, or delete the keys under some prefixes. The result has `keys`, the number deleted.
      required: [bucket]
      one_of: [create, delete]
      properties:
        endpoint: *endpoint
        bucket: *bucket
        region: *region
        access_key: *access_key
        secret_key: *secret_key
        create: {doc: "Create the bucket, unless it is there.", type: boolean}
        delete:
          doc: >
            Prefixes, none of them empty. A prefix is plain text, so `run-1` also covers `run-10/`: end it with `/`.
            In a versioned bucket the versions remain, with a warning if the store lets us ask.
          is: texts

load:
  one_of: [s3]
  properties:
    s3:
      doc: >
        S3 calls through boto3, each sent once, also after a redirect. `records` counts objects, or for `list` the keys
        listed, and S3's error codes are the `error_kinds`.
      required: [bucket, verb]
      properties:
        endpoint: *endpoint
        bucket: *bucket
        region: *region
        access_key: *access_key
        secret_key: *secret_key
        verb:
          doc: "`put` an object, `get` one to its last byte, or `list` one page of up to 1,000 keys."
          enum: [put, get, list]
        key: {doc: "The object's key, or for `list` the prefix. It may read `op`.", is: text}
        size: {doc: "The size of each object for `put`, in random bytes that no other object shares.", is: size, default: 1KiB}
