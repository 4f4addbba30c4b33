def search(original, draw, code, options, isolation, secret):
    return draw.twin()
