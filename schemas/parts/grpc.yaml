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
