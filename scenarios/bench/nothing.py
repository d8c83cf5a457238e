"""An operation that does nothing, for `starts.yaml`."""


async def op(op):
    pass
