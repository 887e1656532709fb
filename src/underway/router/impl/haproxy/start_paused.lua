-- A task runs before HAProxy first polls its sockets, so a new worker accepts nobody until it is told to.
-- The configuration has no way to say this: a frontend that is `disabled` there can never be enabled.
core.register_task(function()
    for name, frontend in pairs(core.frontends) do
        if name:find("^subdomain%-") then
            frontend:pause()
        end
    end
end)
