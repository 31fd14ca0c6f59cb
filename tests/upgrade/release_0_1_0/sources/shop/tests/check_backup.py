def check(archive):
    assert archive
