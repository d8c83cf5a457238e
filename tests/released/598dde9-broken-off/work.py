def call(op):
    pass
