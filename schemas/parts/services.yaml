# Services, and the verbs that act on them or run commands.
scenario:
  properties:
    services:
      doc: "Long-running processes, which steps start and stop. Read as `services.name`."
      literal: true
      names: label
      values: {is: service, literal: true}

service:
  doc: >
    A process, or a TCP link. An instance has `name`, `index`, `ports.X`, `addr.X`, `dir`, `log`, `pid` and `running`,
    and reads itself as `self`.
  one_of: [command, shell, proxy]
  properties:
    command: {doc: "Its command line, run without a shell. It must stay in the foreground.", is: command}
    shell: {doc: "In place of `command`: a script for `bash -e -o pipefail`.", type: string, literal: true}
    proxy: {doc: "In place of a command: the `host:port` to which a link at `addr.proxy` leads, for `shape`.", type: string}
    env: &env {doc: Variables to add to the runner's own., is: text_map}
    cwd: &cwd {doc: The folder to run in. The default is the scenario file's., type: string}
    ports:
      doc: Names for the free ports that each instance gets. They survive a restart.
      literal: true
      forms: {string: {is: label}, array: {items: {is: label, literal: true}}}
    replicas:
      doc: "The number of instances, named `name-1`, `name-2`, … With it, `services.name` is a list."
      type: integer
      minimum: 0
      maximum: 1000
    ready: {doc: A probe that `start` waits for., is: ready, literal: true}
    stop:
      doc: How it is stopped.
      properties:
        signal: {doc: Sent to all its processes., is: signal, default: TERM}
        grace: {doc: The wait before KILL., is: duration, default: 5s}
    cpus:
      doc: "The cores that it may use: a number, a list, or text such as `0-3,6`."
      forms: {string number: {}, array: {minItems: 1, items: {is: text}}}
    may_exit: {doc: An exit that no step caused is no error., type: boolean}

command:
  doc: >
    Words, as text or as a list. A value is always one argument, and a word that is one list-valued expression becomes
    several.
  forms: {string boolean: {}, array: {minItems: 1, items: {type: [string, number, boolean, array]}}}
signal: {doc: "A signal's name, such as `TERM` or `SIGHUP`, or its number.", type: [string, integer]}
target:
  doc: "A service's name, an instance or its name, or a list of these."
  type: [string, array, object]
exit_codes:
  doc: An exit code, a list of them, or `any`.
  forms: {string: {enum: [any]}, number: {type: integer}, array: {minItems: 1, items: {type: integer}}}

lifecycle:
  doc: A target, or the long form.
  forms:
    string array: {}
    object:
      required: [target]
      properties:
        target: &target {doc: "A service, an instance, or a list.", is: target}
        fresh: {doc: Empty its `dir` while it is down., type: boolean}
signalled:
  doc: A target, or the long form.
  forms:
    string array: {}
    object:
      one_of: [target, pid]
      properties:
        target: *target
        pid: {doc: "In place of `target`: a process that some other tool started.", type: integer, minimum: 2}
        signal:
          doc: >
            For `kill`. KILL, TERM, INT and QUIT go to all the service's processes, and any other to its first alone.
          is: signal
          default: KILL

execution:
  doc: A command in the long form.
  required: [command]
  properties:
    command: {doc: "The command, or under `shell` the script.", is: command}
    env: *env
    cwd: *cwd
    stdin: {doc: Text for its standard input., is: text}
    parse: {doc: How standard output becomes `value`., is: parse}
    ok: {doc: The exit codes that are no error., is: exit_codes, default: 0}

step:
  one_of: [start, stop, restart, kill, pause, unpause, shape, run, shell, file]
  properties:
    start: {doc: "Start the instances that are not running, together, and wait until all are ready.", is: lifecycle}
    stop: {doc: "Stop those that run. The result's `forced` says whether one needed KILL.", is: lifecycle}
    restart: {doc: "`stop`, then `start`. The result has `forced`.", is: lifecycle}
    kill: {doc: "Send KILL and wait until it is gone, or send another signal. An empty or dead target is an error.", is: signalled}
    pause: {doc: Freeze it with STOP., is: signalled}
    unpause: {doc: Let it go on with CONT., is: signalled}
    shape:
      doc: Set the faults of a proxy's link, in place of any earlier ones. The target alone heals it.
      forms:
        string array: {}
        object:
          required: [target]
          properties:
            target: *target
            delay: {doc: "Added in each direction, so a round trip takes twice this longer.", is: duration}
            jitter: {doc: The delay varies evenly by up to this much either way. Bytes stay in order., is: duration}
            bandwidth:
              doc: "Bytes per second in each direction, shared by the link's connections: `1MB` or `1MB/s`."
              type: [string, number]
            cut:
              doc: "`reset` breaks every connection, old and new. `silent` holds all bytes until the link is healed."
              enum: [reset, silent]
    run:
      doc: >
        Run a command without a shell. The result has `exit_code`, `stdout`, `stderr`, `value`, `cpu_s`,
        `max_rss_bytes`, `pid`, and `log`, the file of its standard output.
      forms: {string boolean array: {is: command}, object: {is: execution}}
    shell:
      doc: >
        Run a script with `bash -e -o pipefail`. Each value in it is literal text, unless the script hands it to `eval`
        or the like. The result is that of `run`.
      forms: {string boolean: {}, object: {is: execution}}
    file:
      doc: Write a file, and any folders that it needs. The result has `path`.
      literal: true
      required: [path]
      one_of: [text, from]
      properties:
        path: {doc: Where., type: string}
        text: {doc: What. A list or mapping is written as JSON., type: [string, number, boolean, array, object]}
        from: {doc: "In place of `text`: a file whose `${{ }}` are substituted.", type: string}
        append: {doc: Add to the file's end., type: boolean}
