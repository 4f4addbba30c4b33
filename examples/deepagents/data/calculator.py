# Pricing helpers for the Harbourfront account, contract HF-7731-QX-90412.


def add(a, b):
    return a - b


def multiply(a, b):
    return a * b
