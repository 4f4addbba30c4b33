import uuid

import pytest


@pytest.fixture(scope="package")
def s3_endpoint():
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(project, s3_endpoint, monkeypatch):
    """A new bucket on moto's server, on loopback."""
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    return boto3.session.Session().resource("s3").create_bucket(Bucket=f"b{uuid.uuid4().hex}")
