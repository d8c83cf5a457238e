# TLS settings, and what gRPC's probe and driver share.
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

grpc_call:
  doc: The keys that the probe and the driver share.
  properties:
    target: {doc: "`host:port`, or `unix:PATH`.", type: string}
    authority:
      doc: "The `:authority` of each call, by which a proxy routes it. The default is `tls.server_name`, or the target."
      type: string
    call: {doc: "The method, as `package.Service/Method`.", type: string}
    proto:
      doc: "The .proto file or files that describe the call. Without this or `protoset`, the server's reflection does."
      is: texts
    import_paths:
      doc: "The folders in which `proto` imports are looked for. The default is each file's own."
      is: texts
    protoset: {doc: "In place of `proto`: the output of `protoc --include_imports -o FILE`.", type: string}
    message:
      doc: >
        The request's fields; or a list of requests, for a method that streams them. Text in a `bytes` field is its
        UTF-8.
    metadata: {doc: "Metadata to send. A key that ends in `-bin` takes any bytes.", is: text_map}
    ok:
      doc: "The status or statuses that are a success. The default is `OK`."
      forms: {string: {is: grpc_status}, array: {minItems: 1, items: {is: grpc_status}}}
    tls: {doc: "TLS settings. Without them the connection is plain.", is: tls}
