"""Prints user data as Python's own parsers read it: TOML as JSON, and MIME as one line for each part."""

import email
import email.policy
import json
import sys
import tomllib

import yaml


def main(document: bytes) -> None:
    if not document.startswith(b"Content-Type"):
        print(json.dumps(tomllib.loads(document.decode()), sort_keys=True, ensure_ascii=False))
        return
    for part in email.message_from_bytes(document, policy=email.policy.strict).iter_parts():
        payload = part.get_payload(decode=True)
        assert isinstance(payload, bytes)
        content: object = yaml.safe_load(payload) if part.get_content_type() == "application/node.eks.aws" else payload.decode()
        print(part.get_content_type(), json.dumps(content, sort_keys=True, ensure_ascii=False))


main(sys.stdin.buffer.read())
