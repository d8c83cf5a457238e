# Git refs that are built once each, and repositories that are mirrored once each.
scenario:
  properties:
    builds:
      doc: >
        Git refs, each checked out in a worktree of its own and built once, after `setup`. Read as `builds`, a list
        for a matrix axis, whose items have `name`, `ref`, `sha`, `dirty`, `src` (the worktree) and `dir` (a folder for
        what the build makes).
      is: builds
      literal: true
    corpus:
      doc: >
        Git repositories, each mirrored once, after `setup`. Read as `corpus`, a list for a matrix axis, whose items
        have `name`, `url`, `path` (the mirror), `commits`, `objects`, `bytes`, `shallow` and any `repetitions` of
        their own.
      is: corpus
      literal: true

builds:
  doc: Which commits to build, and how.
  properties:
    source:
      doc: A git checkout, a folder in one, or a URL. It is only read. Empty text is the current folder.
      is: text
      default: .
    refs:
      doc: >
        Names and their refs, where `""` is the checkout as it stands, with its uncommitted changes. Or a list, whose
        items are each a ref that is its own name, or `name=ref`. `A..B` is each first-parent commit from A to B.
      forms: {object: {names: label, values: {is: text}}, array: {items: {is: text}}}
    select:
      doc: >
        Which to build, in order, as a list or comma-separated: a name from `refs`, `all`, `A..B`, `name=ref`, or `name=`
        for the checkout. It may read params. The default is all of `refs`.
      is: texts
    command:
      doc: >
        The build, run in `build.src` without a shell. It may read `build`: `name`, `ref`, `sha`, `dirty`, `src` and
        `dir`. A build is reused while its commit, command and `env` are the same.
      forms: {string: {}, array: {minItems: 1, items: {is: texts}}}
    shell: {doc: "The build as a bash script, in place of `command`.", type: string}
    env: {doc: Variables for the build. They may read `build`. `null` unsets one., is: variables}
    toolchain:
      doc: >
        A command that prints the compiler's version. It runs once, in `source` if that is a folder. The report shows
        what it printed, and a change in that builds again.
      forms: {string: {}, array: {minItems: 1, items: {is: texts}}}
    inputs:
      doc: >
        Files or folders outside the repository that the build reads, such as a patch. A change in them builds again.
      forms: {string: {}, array: {items: {is: text}}}
    timeout: {doc: The limit for each build. There is none by default., is: positive_duration}
    cache: {doc: Where worktrees and builds are kept. The default is `.runner` in the current folder., is: text}

corpus:
  doc: Which repositories to mirror.
  properties:
    repos:
      doc: Names, each with a URL or path, or with the long form.
      literal: true
      names: label
      values:
        forms: {string: {}, object: {is: corpus_repo}}
    select:
      doc: >
        Which to use, in order, as a list or comma-separated: a name from `repos`, `all`, or `name=url-or-path`. It may
        read params, and then a path is relative to the current folder. The default is all of `repos`.
      is: texts
    refresh: {doc: "Fetch again, instead of reusing the mirrors as they are.", type: boolean, default: false}
    timeout: {doc: The limit for mirroring each repository. There is none by default., is: positive_duration}
    cache: {doc: Where mirrors are kept. The default is `.runner` in the current folder., is: text}

corpus_repo:
  doc: One repository of the corpus.
  required: [url]
  properties:
    url: {doc: Its URL or path., is: text}
    repetitions: {doc: "How often its cells run, in place of the scenario's `repetitions`.", is: repetitions}
    optional:
      doc: Use it only when `select` names it. `all` and the default leave it out.
      type: boolean
      default: false
      literal: true
