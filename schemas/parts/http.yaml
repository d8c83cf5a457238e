# What the `http` driver and the `http` probe share.
http_request:
  doc: The keys that the probe and the driver share.
  properties:
    url: {doc: The URL., type: string}
    method: {doc: "The default is GET, or POST with a body of any kind.", type: string}
    version:
      doc: "`2` is HTTP/2: by ALPN on `https`, and with prior knowledge on `http`. A server without it is an error."
      forms: {number: {enum: [1.1, 2]}, string: {enum: ["1.1", "2"]}}
      default: 1.1
    query: {doc: "Fields to add to the URL's query.", is: http_fields}
    headers: {doc: "Request headers. They replace the defaults, such as `Host`.", is: text_map}
    auth: {doc: The `Authorization` header., is: http_auth}
    body: {doc: "The body, as text or bytes.", is: text}
    json: {doc: "In place of `body`: any value, sent as JSON."}
    form: {doc: "In place of `body`: fields, sent as `application/x-www-form-urlencoded`.", is: http_fields}
    multipart:
      doc: "In place of `body`: named parts, each a text or a file, sent as `multipart/form-data`."
      minProperties: 1
      values: {forms: {string number boolean: {}, object: {is: http_file}}}
    body_file: {doc: "In place of `body`: a file, sent as it is.", type: string}
    follow_redirects: {doc: Follow up to 10. They are all one request., type: boolean, default: false}
    keep_alive:
      doc: "`false` gives each request a new connection, as a probe's always has. HTTP/1.1 sends `Connection: close`."
      type: boolean
      default: true
    unix: {doc: "The path of a Unix socket to connect to. The URL's host is then only a name.", type: string, minLength: 1}
    tls: {doc: Settings for `https` URLs., is: tls}

http_fields:
  doc: Names and their texts. A list repeats its name for each item.
  values: {forms: {string number boolean: {}, array: {items: {is: text}}}}

http_auth:
  doc: A token, or a user and a password.
  one_of: [bearer, user]
  properties:
    bearer: {doc: "A token. It is masked, as is a param or variable that gives it.", is: text, secret: true}
    user: {doc: "With `password`, for Basic authentication.", is: text}
    password: {doc: "With `user`. It is masked, as is a param or variable that gives it.", is: text, secret: true}

http_file:
  doc: A part of `multipart` that is a file.
  required: [file]
  properties:
    file: {doc: Its path., type: string}
    type: {doc: "Its `Content-Type`. The default goes by the path's ending.", type: string}
    name: {doc: "The file name that the server is told. The default is the path's last part.", is: text}

http_status:
  doc: An HTTP status, or a class of them such as `2xx`.
  forms:
    number: {type: integer, minimum: 200, maximum: 599}
    string: {pattern: '^[2-5]xx$', errorMessage: needs a status such as 200 or a class such as 2xx}
