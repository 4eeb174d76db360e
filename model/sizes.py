"""Checks the network sizes that a model file states, since bad ones would show only in play."""

_LARGEST = {"width": 1024, "layers": 16, "heads": 32, "hidden": 4096}


def check_sizes(config: object, **others: int) -> None:
    """Raise ValueError unless the config's sizes are in range and `heads` divides `width`.

    `others` gives the largest allowed values of further fields.
    """
    sizes = vars(config)
    for name, most in (_LARGEST | others).items():
        if type(sizes[name]) is not int or not 1 <= sizes[name] <= most:
            raise ValueError(f"{name} must be 1 to {most}")
    if sizes["width"] % sizes["heads"]:
        raise ValueError("the heads must share the width evenly")
