"""Looks for words wherever a fleet keeps anything, with no help from the code that erases them."""

import gzip


def files_with(words, *folders):
    found = []
    for file in (each for folder in folders for each in folder.rglob("*") if each.is_file()):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        found += [file] if words.lower().encode() in content.lower() else []
    return found


def keys_with(words, client):
    readers = {
        "string": lambda key: "" if key.endswith(":filter") else client.get(key),
        "hash": client.hgetall,
        "set": client.smembers,
        "list": lambda key: client.lrange(key, 0, -1),
        "zset": lambda key: client.zrange(key, 0, -1),
        "stream": client.xrange,
        "none": str,
    }
    return [key for key in client.keys() if words.lower() in f"{key}{readers[client.type(key)](key)}".lower()]  # noqa: SIM118
