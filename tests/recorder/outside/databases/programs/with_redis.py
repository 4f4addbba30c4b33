from harness import URL, agent, case, caught, caught_async, run_cases, said  # isort: skip

import asyncio

import redis
import redis.asyncio

ADDRESS = URL if URL.startswith("redis") else "redis://127.0.0.1:1"
cache = redis.Redis.from_url(ADDRESS)
cache.flushdb()
cache.set("limit", 3)
LIMIT = cache.get("limit")


@case
def commands():
    cache.hset("person", mapping={"name": "Ana"})
    cache.sadd("tags", "a")
    cache.zadd("scores", {"a": 1.5})
    scores = cache.zrange("scores", 0, -1, withscores=True)
    return LIMIT, cache.incr("n"), cache.hgetall("person"), cache.smembers("tags"), scores, cache.get("none")


@case
def scans_and_scripts():
    return sorted(cache.scan_iter(count=1)), cache.register_script("return ARGV[1]")(args=["x"])


@case
def pipelines():
    with cache.pipeline() as pipeline:
        first = pipeline.incr("n").get("n").execute()
        second = pipeline.incr("person").get("n").execute(raise_on_error=False)
        return first, second, said(caught(pipeline.incr("person").execute)), pipeline.execute()


@case
def watching():
    def double(pipeline):
        number = int(pipeline.get("n"))
        pipeline.multi()
        pipeline.set("n", number * 2)

    return cache.transaction(double, "n"), cache.get("n")


@case
def errors():
    return said(caught(cache.incr, "person")), said(caught(redis.Redis.from_url("redis://127.0.0.1:1").ping))


@case
async def asynchronously():
    async with redis.asyncio.Redis.from_url(ADDRESS, decode_responses=True) as client, client.pipeline() as pipeline:
        await pipeline.watch("n")
        number = await pipeline.get("n")
        pipeline.multi()
        replies = await pipeline.incr("n").execute()
        both = await asyncio.gather(client.get("n"), client.hgetall("person"))
        return number, replies, both, said(await caught_async(client.incr("person")))


@agent
def main():
    return asyncio.run(run_cases())


if __name__ == "__main__":
    main()
