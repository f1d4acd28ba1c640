"""Ways to choose the next trial. Each is a pure function of an `Evidence`, with no I/O.

A strategy is a package here with three functions:

    propose(evidence) -> Proposal
    predict(evidence, values) -> dict[str, Forecast]    # values: (n, parameters)
    risk(evidence, values) -> Array                     # the chance of breaking a limit
"""
