-- The start of a PostgreSQL session, where the router has a part in it.

local REQUEST_BYTES = 8
local HEADER_BYTES = 5
local CLEARTEXT_PASSWORD, SASL = 3, 10
local BOUND_MECHANISM = "SCRAM-SHA-256-PLUS\0"

local function message(kind, body)
    return kind .. string.pack(">I4", 4 + #body) .. body
end

local function demand_tls(txn)
    txn.res:send(message("E", "SFATAL\0VFATAL\0C28000\0Mthis sub-domain requires TLS; connect with sslmode=require\0\0"))
    txn:done()
end

-- This waits for the bytes, and returns nil if they never come.
local function read(channel, offset, length)
    local bytes = channel:data(offset, length)
    return bytes and #bytes == length and bytes or nil
end

core.register_action("answer_request", { "tcp-req" }, function(txn, answer)
    txn.req:remove(0, REQUEST_BYTES)
    txn.res:send(answer)
end, 1)

core.register_action("demand_tls", { "tcp-req" }, demand_tls)

-- The engine sees TLS, but the client has none. So libpq would take an offer of channel binding for an attack,
-- and a password in the clear would cross the network.
core.register_action("adapt_login", { "tcp-res" }, function(txn)
    local offset = 0
    while true do
        local header = read(txn.res, offset, HEADER_BYTES)
        if not header then
            return act.CONTINUE
        end
        local kind, length = string.unpack(">c1I4", header)
        if kind == "E" then
            return act.STOP
        end
        local whole = read(txn.res, offset, 1 + length)
        if not whole then
            return act.CONTINUE
        end
        if kind == "R" then
            local body = whole:sub(HEADER_BYTES + 1)
            local request = string.unpack(">I4", body)
            if request == CLEARTEXT_PASSWORD then
                txn.res:remove(0, txn.res:input())
                demand_tls(txn)
                return act.CONTINUE
            end
            local first, last = body:find(BOUND_MECHANISM, 1, true)
            if request == SASL and first then
                txn.res:set(message("R", body:sub(1, first - 1) .. body:sub(last + 1)), offset, #whole)
            end
            return act.STOP
        end
        -- NegotiateProtocolVersion may come first.
        offset = offset + #whole
    end
end)
