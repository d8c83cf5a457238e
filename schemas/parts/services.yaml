# Services, and what the verbs share that act on them or run commands.
scenario:
  properties:
    services:
      doc: "Long-running processes, which steps start and stop. Read as `services.name`."
      literal: true
      names: label
      values: {is: service, literal: true}

service:
  doc: >
    A process, or a TCP link. An instance has `name`, `index`, `host`, `ports.X`, `addr.X`, `dir`, `log`, `pid` and
    `running`, and reads itself as `self`.
  one_of: [command, shell, proxy]
  unless: image
  properties:
    command: {doc: "Its command line, run without a shell. It must stay in the foreground.", is: command}
    shell: {doc: "In place of `command`: a script for `bash -e -o pipefail`.", type: string, literal: true}
    proxy: {doc: "In place of a command: the `host:port` to which a link at `addr.proxy` leads, for `shape`.", type: string}
    env: &env {doc: Variables to add to the runner's own. `null` unsets one., is: variables}
    cwd: &cwd {doc: The folder to run in. The default is the scenario file's., type: string}
    ports:
      doc: >
        Names for the free ports that each instance gets. They survive a restart. Or a mapping from each name to a
        fixed port, a `host:port`, or empty text for a free one; these may read `params` and `env`.
      literal: true
      forms:
        string: {is: label}
        array: {items: {is: label, literal: true}}
        object: {names: label, values: {type: [string, integer]}}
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
    user:
      doc: Run it as this user, who owns its `dir`. That takes root. Empty text is the runner's own user.
      type: [string, integer]
    network:
      doc: "`own` gives each instance a network namespace and an address, `self.host`, so that `partition` can cut it off."
      enum: [own]
      literal: true
    ssh:
      doc: >
        The host to run it on, or a list that the replicas take in turn. Empty text, or an empty list, is this machine.
      forms: {string: {}, object: {is: ssh_host}, array: {items: {forms: {string: {}, object: {is: ssh_host}}}}}
    upload:
      doc: >
        Files or folders that are copied into `self.dir`, under their own names, before the first start. A folder that
        ends in a slash gives what is in it.
      forms: {string: {}, array: {items: {type: string}}}
    image:
      doc: >
        Run it in a container of this image, on the machine's network, with `self.dir` mounted at the same path. `command`
        is then optional, and goes to the image's entrypoint. Empty text is no container.
      type: string
    container:
      doc: How the container of `image` is made.
      properties:
        engine: {doc: "The default is the first of them that has the image.", enum: [docker, podman, ""]}
        mounts:
          doc: "Files or folders of the host to mount, each as `path`, `path:/in/the/container`, or that with `:ro`."
          forms: {string: {}, array: {items: {type: string}}}
        options: {doc: "More words for the engine's `create`, such as `--shm-size=1g`.", items: {is: text}}
    limits:
      doc: The most that its processes may use together. Empty text is no limit.
      properties:
        cpu: {doc: "In cores, such as 0.5.", forms: {number: {minimum: 0.01}, string: {enum: [""]}}}
        memory: {doc: "A size, such as `256MiB`. Beyond it the instance is killed.", if: {const: ""}, else: {$ref: "#/$defs/size"}}
    may_exit: {doc: An exit that no step caused is no error., type: boolean}

ssh_host:
  doc: A host in the long form.
  required: [to]
  properties:
    to:
      doc: "`user@name`, `ssh://user@name:port` or a name in the ssh config, or a list of them."
      forms: {string: {}, array: {items: {type: string}}}
    config: {doc: "An ssh config file, in place of the user's own.", type: string}
    address: {doc: "`self.host`, by which others reach it. The default is the name that ssh connects to.", type: string}
    dir: {doc: The folder on the host in which the run makes its own., type: string, default: /var/tmp}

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
