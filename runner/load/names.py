"""The limit on the names in a load's `by_name` and `measures`. Each has histograms, in every generator."""

MAX_NAMES = 200


def too_many_names(name: str) -> str:
    return (
        f"'{name}' is beyond the limit of {MAX_NAMES} names in a load, `by_name` and `measures` together: "
        "name each kind of request, and keep ids and other values out of the name"
    )
