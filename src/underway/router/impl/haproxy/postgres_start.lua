-- What PostgreSQL itself would say to a client before TLS begins.

local REQUEST_BYTES = 8
local REFUSAL = "SFATAL\0VFATAL\0C28000\0Mthis sub-domain requires TLS; connect with sslmode=require\0\0"

core.register_action("answer_request", { "tcp-req" }, function(txn, answer)
    txn.req:remove(0, REQUEST_BYTES)
    txn.res:send(answer)
end, 1)

core.register_action("demand_tls", { "tcp-req" }, function(txn)
    txn.res:send("E" .. string.pack(">I4", 4 + #REFUSAL) .. REFUSAL)
    txn:done()
end)
