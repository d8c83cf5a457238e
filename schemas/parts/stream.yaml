# The `audit` verb.
step:
  one_of: [audit]
  properties:
    audit:
      doc: >
        The id of a finished `stream` append load, whose streams are read back. The result counts records, those of
        the warmup too: `acked`; `lost` (acknowledged and absent); `duplicated` (present more than once); `reordered`
        (acknowledged, and behind one that was issued later); `unacked_present`; `corrupt` (not as written); `records`
        (all that was read); and the same in `by_stream`, with `missing` for a stream that is gone.
      is: identifier
      literal: true
