# What the `sql` driver and probe share.
sql:
  doc: A PostgreSQL server, and a statement or a transaction. It needs the `postgres` extra.
  required: [url]
  one_of: [query, transaction]
  properties:
    url:
      doc: "`postgresql://user:password@host:port/database`, or a list of them, of which those that are down are skipped."
      forms: {string: {}, array: {minItems: 1, items: {type: string}}}
    primary: {doc: Skip the servers that are read-only too., type: boolean}
    query: &query {doc: One statement., type: string}
    args: &args {doc: "The values of `$1`, `$2`, … They are bound, and never pasted in.", type: array}
    transaction:
      doc: "In place of `query`: statements to run between BEGIN and COMMIT. `value` is from the last that has columns."
      minItems: 1
      items:
        required: [query]
        properties:
          query: *query
          args: *args
