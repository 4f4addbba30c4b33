import base64
import gzip
import random
import uuid

import jwt
import pytest

from support.formats import decoded, without, written
from tracemask.replay.mocks.formats import Parts

MARKER = "Oyelaran"
KEY = "a key that is only used by these tests"
ENCODERS = [
    lambda data: base64.b64encode(data).decode(),
    lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
    lambda data: base64.encodebytes(data).decode(),
    lambda data: base64.encodebytes(data).decode().replace("\n", "\r\n"),
    lambda data: "data:text/plain;charset=utf-8;base64," + base64.b64encode(data).decode(),
]


@pytest.mark.parametrize("encode", ENCODERS)
@pytest.mark.parametrize(
    "text", ['{"name": "Oyelaran???>>>"}', "Dear Zoë Oyelaran, hello. " * 9, "id,name\n1,Oyelaran\n"]
)
def test_base64_keeps_its_dialect_and_nothing_else(encode, text):
    found = decoded(encode(text.encode()))
    assert written(found) == encode(text.encode())
    assert written(found, without(MARKER)) == encode(text.replace(MARKER, "xxxxxxxx").encode())


def test_a_file_inside_base64_is_decoded():
    found = decoded(base64.b64encode(gzip.compress(b'{"name": "Oyelaran"}')).decode())
    assert gzip.decompress(base64.b64decode(written(found, without(MARKER)))) == b'{"name": "xxxxxxxx"}'
    assert (found.write(None), found.write(7)) == ("", "Nw==")


def test_a_document_on_each_line_is_not_one_wrapped_document():
    line = base64.b64encode(b'{"name": "' + b"a" * 48 + b'"}').decode()
    assert decoded(f"{line}\n{line}\n", "a.txt").format == "lines"


def test_a_data_url_holds_no_name_and_no_picture():
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(20) + MARKER.encode()).decode()
    mock = written(decoded(f"data:image/png;name={MARKER}.png;base64,{picture}"))
    prefix, body = mock.split(",")
    assert (prefix, base64.b64decode(body)[:4]) == ("data:image/png;base64", b"\x89PNG")
    assert MARKER.encode() not in base64.b64decode(body)
    assert written(decoded(f"data:x/{MARKER};base64,aGk="), without(MARKER)) == "data:x/xxxxxxxx;base64,aGk="


def test_ids_hashes_and_words_are_not_base64():
    draw = random.Random(1)
    texts = ["internationalisation", "getCustomerByIdentifier", "usr/local/share/fonts", "VXNlcjoxMjM0NTY3ODkwMTIz"]
    for size in [9, 12, 16, 20, 32] * 1000:
        data = draw.randbytes(size)
        texts += [data.hex(), str(int.from_bytes(data)), str(uuid.UUID(int=draw.getrandbits(128)))]
        texts += [ENCODERS[0](data), ENCODERS[1](data), ENCODERS[0](b"BM" + data)]
    assert [text for text in texts if decoded(text)] == []


def test_a_token_keeps_its_protocol_and_loses_its_signature():
    claims = {"sub": MARKER, "exp": 1700000000, MARKER: [MARKER]}
    token = jwt.encode(claims, KEY, headers={"kid": MARKER, "cty": MARKER, MARKER: 1})
    same = written(decoded(token))
    assert same == token.rpartition(".")[0] + "." + "A" * 43
    scheme, mock = written(decoded(f"Bearer {token}"), without(MARKER)).split()
    word = "xxxxxxxx"
    assert scheme == "Bearer"
    assert jwt.get_unverified_header(mock) == {"alg": "HS256", "typ": "JWT", "kid": word, "cty": word, word: 1}
    assert jwt.decode(mock, options={"verify_signature": False}) == {"sub": word, "exp": 1700000000, word: [word]}
    with pytest.raises(jwt.InvalidSignatureError):
        jwt.decode(same, KEY, ["HS256"])


def test_claims_can_be_missing_or_of_any_type():
    write = decoded(jwt.encode({"a": 1}, None, "none")).write
    for claims, expected in [({}, {}), ({"a": uuid.UUID(int=0)}, {"a": str(uuid.UUID(int=0))})]:
        assert jwt.decode(write(Parts(claims=claims)), options={"verify_signature": False}) == expected


@pytest.mark.parametrize("text", ["eyelash.eyebrow.com", "eyJhbGciOiJub25lIn0.eyJh.AAAA", "www.example.com"])
def test_other_dotted_text_is_no_token(text):
    assert decoded(text) is None
