# TLS settings, and gRPC as a probe and as a load driver. tools/build_schema.py explains the shorthands.
tls:
  doc: "`true` for TLS with the system's authorities, or its settings."
  forms:
    boolean: {}
    object:
      properties:
        ca: {doc: "A PEM file of the authorities to trust, in place of the system's.", type: string}
        cert: {doc: "A PEM file with the client's certificate, for mutual TLS.", type: string}
        key: {doc: "A PEM file with the certificate's key, unless `cert` holds it too.", type: string}
        server_name: {doc: "The name to expect in the server's certificate. The default is the host.", is: text}
        verify: {doc: Whether the server's certificate is checked., type: boolean, default: true}

grpc_status:
  doc: The name of a gRPC status.
  enum: [
    OK, CANCELLED, UNKNOWN, INVALID_ARGUMENT, DEADLINE_EXCEEDED, NOT_FOUND, ALREADY_EXISTS, PERMISSION_DENIED,
    RESOURCE_EXHAUSTED, FAILED_PRECONDITION, ABORTED, OUT_OF_RANGE, UNIMPLEMENTED, INTERNAL, UNAVAILABLE, DATA_LOSS,
    UNAUTHENTICATED,
  ]

probe:
  properties:
    grpc:
      doc: >
        An address, for the standard health check, or one call. The value is the reply as data, or a list of them if
        the method streams its replies.
      forms: {string: {}, object: {is: probe_grpc}}

probe_grpc:
  doc: One gRPC call, or without `call` the health check.
  required: [target]
  properties:
    target: {doc: "`host:port`, or `unix:PATH`.", type: string}
    service: {doc: The service whose health is asked for. The default is the whole server., type: string}
    call: &call {doc: "The method, as `package.Service/Method`.", type: string}
    proto: &proto
      doc: "The .proto file or files that describe the call. Without this or `protoset`, the server's reflection does."
      is: texts
    import_paths: &import_paths
      doc: "The folders in which `proto` imports are looked for. The default is each file's own."
      is: texts
    protoset: &protoset {doc: "In place of `proto`: the output of `protoc --include_imports -o FILE`.", type: string}
    message: &message
      doc: >
        The request's fields; or a list of requests, for a method that streams them. Text in a `bytes` field is its
        UTF-8.
    metadata: &metadata {doc: "Metadata to send. A key that ends in `-bin` takes any bytes.", is: text_map}
    ok: &ok
      doc: "The status or statuses that are a success. The default is `OK`."
      forms: {string: {is: grpc_status}, array: {minItems: 1, items: {is: grpc_status}}}
    tls: &tls {doc: "TLS settings. Without them the connection is plain.", is: tls}

load:
  one_of: [grpc]
  properties:
    grpc:
      doc: >
        gRPC calls of any of the four shapes; one call is one operation. `message` and `metadata` may read `op`. Status
        names are the `error_kinds`, and the result's `engine` says which engine ran.
      required: [target, call]
      properties:
        target:
          doc: >
            `host:port` or `unix:PATH`, or a list of them. Each generator has one connection for each entry, and
            rotates over them, skipping one that is down.
          forms: {string: {}, array: {minItems: 1, items: {type: string}}}
        call: *call
        proto: *proto
        import_paths: *import_paths
        protoset: *protoset
        message: *message
        metadata: *metadata
        ok: *ok
        tls: *tls
        engine:
          doc: "`auto` is `fast`, the runner's own HTTP/2 client, for unary calls over TCP, and `grpcio` for the rest."
          enum: [auto, fast, grpcio]
          default: auto
