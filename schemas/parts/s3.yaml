# What S3's probe, verb and driver share.
s3_bucket:
  doc: A bucket, and how to reach it.
  properties:
    endpoint: {doc: "The service's URL. Absent or empty: `AWS_ENDPOINT_URL` if it is set, or else AWS.", is: text}
    bucket: {doc: The bucket's name., is: text}
    region: {doc: "Absent or empty: from the AWS variables or profile, or else `us-east-1`.", is: text}
    addressing:
      doc: >
        `virtual` puts the bucket in the host's name, as some services demand, and `path` in the URL's path. Absent:
        from the AWS profile, or else `path` with an endpoint.
      enum: [path, virtual]
    access_key:
      doc: "With `secret_key`. Absent or empty: the usual AWS chain, which also sees `env_file`."
      is: text
    secret_key: {doc: "With `access_key`. It is masked, as is a param or variable that gives it.", is: text, secret: true}
