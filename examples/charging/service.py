"""Rates calls from the datasets `pricing` and `tax`, and debits balances in the same Valkey."""

import asyncio
import json
import os
import re
from decimal import Decimal
from fractions import Fraction
from math import floor

from aiohttp import web
from valkey.asyncio import BlockingConnectionPool, Valkey
from valkey.exceptions import ValkeyError

PLACES = 4  # Money is kept as whole ten-thousandths, which Valkey adds exactly.
RECEIPT_DAYS = 30
CONFIRM_MS = 250
TRIES = 20

NAME = r"[-\w.]{1,64}"
CREDIT = {"id": NAME, "amount": rf"\d{{1,9}}(\.\d{{1,{PLACES}}})?"}
CALL = {"id": NAME, "number": r"\d{1,20}", "seconds": r"\d{1,6}", "region": NAME}

# A repeat gets the first receipt. It is written again, so that the WAIT after it covers the first write too.
BOOK = """
local receipt = redis.call('GET', KEYS[2])
if not receipt then
  redis.call('INCRBY', KEYS[1], ARGV[1])
  receipt = ARGV[2]
end
redis.call('SET', KEYS[2], receipt, 'EX', ARGV[3])
return {receipt, redis.call('GET', KEYS[1])}
"""

ENGINE = web.AppKey("engine", Valkey)
routes = web.RouteTableDef()


@routes.post("/accounts/{account:[-A-Za-z0-9_.]+}/calls")
async def charge(request):
    engine, account = request.app[ENGINE], request.match_info["account"]
    call = await fields(request, CALL)
    prefixes = [call["number"][:length] for length in range(len(call["number"]), 0, -1)]
    # One transaction, so the rows and the versions belong together even while a load ends.
    reads = engine.pipeline()
    reads.get(receipt_key(account, call))
    reads.hmget("pricing", ["@dataset", *prefixes])
    reads.hmget("tax", ["@dataset", call["region"]])
    earlier, (pricing_mark, *prices), (tax_mark, tax) = await reads.execute()
    if earlier:
        return await book(engine, account, call, json.loads(earlier))
    if not (pricing_mark and tax_mark):
        raise failure(web.HTTPServiceUnavailable, "pricing and tax are not loaded yet")
    if not any(prices):
        raise failure(web.HTTPUnprocessableEntity, f"there is no price for {call['number']}")
    if not tax:
        raise failure(web.HTTPUnprocessableEntity, f"there is no tax rate for region {call['region']}")
    longest = next(filter(None, prices))
    receipt = rate(int(call["seconds"]), json.loads(longest), json.loads(tax))
    versions = {"pricing": json.loads(pricing_mark)["version"], "tax": json.loads(tax_mark)["version"]}
    return await book(engine, account, call, {"request": call, **receipt, "versions": versions})


@routes.post("/accounts/{account:[-A-Za-z0-9_.]+}/credits")
async def credit(request):
    entry = await fields(request, CREDIT)
    receipt = {"request": entry, "change": money(units(Fraction(entry["amount"])))}
    return await book(request.app[ENGINE], request.match_info["account"], entry, receipt)


@routes.get("/accounts/{account:[-A-Za-z0-9_.]+}")
async def balance(request):
    held = await request.app[ENGINE].get(f"balance:{request.match_info['account']}")
    return web.json_response({"balance": money(int(held or 0))})


@routes.get("/healthz")
async def health(_):
    return web.Response(text="ok\n")


@routes.get("/version")
async def version(_):
    return web.Response(text=os.environ.get("VERSION", "stable") + "\n")


def rate(seconds, price, tax):
    """Every increment that was begun is billed in full. The net and the tax are each rounded once."""
    billed = seconds + -seconds % price["increment"]
    net = units(Fraction(price["rate"]) * billed / 60)
    levy = units(Fraction(tax["rate"]) * net / 10**PLACES)
    return {
        "prefix": price["prefix"],
        "rate": price["rate"],
        "billedSeconds": billed,
        "net": money(net),
        "tax": money(levy),
        "change": money(-net - levy),
    }


async def book(engine, account, entry, receipt):
    """Change the balance, once for each id."""
    keys = f"balance:{account}", receipt_key(account, entry)
    writes = engine.pipeline(transaction=False)
    writes.eval(BOOK, 2, *keys, units(Fraction(receipt["change"])), json.dumps(receipt), RECEIPT_DAYS * 86400)
    writes.wait(1, CONFIRM_MS)
    (stored, held), standbys = await writes.execute()
    receipt = json.loads(stored)
    if receipt["request"] != entry:
        raise failure(web.HTTPConflict, f"the id {entry['id']} was used for another request")
    return web.json_response(receipt | {"balance": money(int(held)), "confirmed": standbys > 0})


def receipt_key(account, entry):
    return f"receipt:{account}:{entry['id']}"


def units(amount):
    """Rounded half up."""
    return floor(amount * 10**PLACES + Fraction(1, 2))


def money(count):
    return str(Decimal(count).scaleb(-PLACES))


async def fields(request, patterns):
    try:
        body = json.loads(await request.read(), parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise failure(web.HTTPBadRequest, "the body must be a JSON object")
    for name, pattern in patterns.items():
        if not (isinstance(body.get(name), str) and re.fullmatch(pattern, body[name], re.ASCII)):
            raise failure(web.HTTPBadRequest, f"{name} must match {pattern}")
    return {name: body[name] for name in patterns}


def failure(kind, message):
    return kind(text=json.dumps({"error": message}), content_type="application/json")


@web.middleware
async def retrying(request, handler):
    """A switchover closes the connections. Every request can safely run again."""
    for attempt in range(TRIES):
        try:
            return await handler(request)
        except ValkeyError as error:
            cause = error
            await asyncio.sleep(0.025 * attempt)
    raise failure(web.HTTPServiceUnavailable, f"the engine is away, so send the request again: {cause}")


def main():
    pool = BlockingConnectionPool(
        host=os.environ["VALKEY_HOST"],
        port=int(os.environ.get("VALKEY_PORT", "6379")),
        username=os.environ["VALKEY_USERNAME"],
        password=os.environ["VALKEY_PASSWORD"],
        socket_timeout=2,
        socket_connect_timeout=2,
        max_connections=32,
        timeout=2,
    )
    app = web.Application(middlewares=[retrying], client_max_size=4096)
    app[ENGINE] = Valkey(connection_pool=pool)
    app.add_routes(routes)
    web.run_app(app, host=os.environ.get("HOST", "127.0.0.1"), port=int(os.environ.get("PORT", "8080")))


if __name__ == "__main__":
    main()
