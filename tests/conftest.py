import compileall
import os
import uuid

import pytest
from hypothesis import settings

from support.project import CHECKOUT, Project

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")

# These are only ever imported in a sandbox, which cannot cache their bytecode.
compileall.compile_dir(CHECKOUT / "replay/engine/child", quiet=2)

# No dependency may phone home or look for credentials.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    OPENAI_API_KEY="sk-test-0123456789-not-a-real-key",
    ANTHROPIC_API_KEY="sk-ant-test-0123456789-not-a-real-key",
    OPENSANDBOX_DISABLE_METRICS="1",
    LANGSMITH_TRACING="false",
    STREAMLIT_BROWSER_GATHER_USAGE_STATS="false",
    DO_NOT_TRACK="1",
)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder to work in, with its own home, temporary folder, store and keyring."""
    return Project(tmp_path, monkeypatch)


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(project, s3_endpoint, monkeypatch):
    """A new bucket on moto's server, on loopback."""
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    return boto3.session.Session().resource("s3").create_bucket(Bucket=f"b{uuid.uuid4().hex}")
