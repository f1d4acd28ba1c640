"""Ways to choose the next trial. Each is a pure function of an `Evidence`, with no I/O.

A strategy is a package here with two functions:

    propose(evidence) -> Proposal
    predict(evidence, values) -> dict[str, Forecast]    # values: (n, parameters)
"""
