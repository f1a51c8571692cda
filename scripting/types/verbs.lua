---@meta
-- Made from the verb table by: go test ./tools/annotations -update

---@class meltemi.Verbs
local m = {}

---@class meltemi.SessionVerbs
local session = {}

---@class meltemi.options.status

---Show the running processes, their sessions and the folders.
---@param options? meltemi.options.status
---@return meltemi.commands.StatusReport
function m.status(options) end

---@class meltemi.options.stop

---End serve and the background owners of detached sessions.
---@param options? meltemi.options.stop
---@return meltemi.commands.Stopped
function m.stop(options) end

---@class meltemi.options.session: meltemi.Callbacks
---@field prompt? string # the first prompt
---@field agent? string # an agent or a profile; by default agent.id of config.toml
---@field name? string # what to call the session
---@field model? string # model to use; no prompt is sent unless the agent takes it
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point this launch at
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # what happens to an action that no rule covers
---@field sandbox? "auto"|"required"|"agent"|"off" # whether a session with its own tree is sandboxed
---@field here? boolean # work in place, not in a worktree
---@field from? string # start from this branch, tag or commit, without your uncommitted files
---@field no_project? boolean # use only the deny and ask rules of the project's own files
---@field timeout? meltemi.Duration # cancel a turn that takes longer
---@field ask_wait? meltemi.Duration # how long a request waits for allow or deny when nobody is watching
---@field max_cost? number # stop once the cost that the agent reports passes this many dollars
---@field max_turns? integer # refuse prompts after this many
---@field file? string|string[] # attach a file or an image; may be repeated
---@field detach? boolean # keep the session in the background, and return once the prompt is logged
---@field adopt? string # continue one of the agent's own sessions, by the id that sessions --native lists

---Open a session with an agent, and send it a prompt.
---@param prompt? string # the first prompt
---@param options? meltemi.options.session
---@return meltemi.Result
---@overload fun(options: meltemi.options.session): meltemi.Result
function m.session(prompt, options) end

---@class meltemi.options.direct: meltemi.Callbacks
---@field session? meltemi.Ref # a name or an id prefix
---@field prompt? string # what to say
---@field file? string|string[] # attach a file or an image; may be repeated
---@field no_wait? boolean # return once the prompt is logged
---@field timeout? meltemi.Duration # cancel the turn if it takes longer
---@field ask_wait? meltemi.Duration # on resume, how long a request waits when nobody is watching
---@field without_script? boolean # on resume, drop the hooks and the budget of the script that ran the session

---Send a session its next prompt, resuming it if it has ended.
---@param session meltemi.Ref # a name or an id prefix
---@param prompt string # what to say
---@param options? meltemi.options.direct
---@return meltemi.Result
---@overload fun(options: meltemi.options.direct): meltemi.Result
function m.direct(session, prompt, options) end

---Send a session its next prompt, resuming it if it has ended.
---@param prompt string # what to say
---@param options? meltemi.options.direct
---@return meltemi.Result
---@overload fun(self: meltemi.Session, options: meltemi.options.direct): meltemi.Result
function session:direct(prompt, options) end

---@class meltemi.options.wait: meltemi.Callbacks
---@field session? meltemi.Ref # a name or an id prefix
---@field timeout? meltemi.Duration # give up waiting after this long; the session goes on

---Wait until a session is idle, and print its last answer.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.wait
---@return meltemi.Result
---@overload fun(options: meltemi.options.wait): meltemi.Result
function m.wait(session, options) end

---Wait until a session is idle, and print its last answer.
---@param options? meltemi.options.wait
---@return meltemi.Result
function session:wait(options) end

---@class meltemi.options.queue
---@field session? meltemi.Ref # a name or an id prefix
---@field drop? integer # drop the prompt with this number

---List a session's unsent prompts, or drop one.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.queue
---@return meltemi.sessions.Queued[]
---@overload fun(options: meltemi.options.queue): meltemi.sessions.Queued[]
function m.queue(session, options) end

---List a session's unsent prompts, or drop one.
---@param options? meltemi.options.queue
---@return meltemi.sessions.Queued[]
function session:queue(options) end

---@class meltemi.options.cancel
---@field session? meltemi.Ref # a name or an id prefix
---@field all? boolean # also drop every queued prompt

---Stop a session's running turn.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.cancel
---@return meltemi.runtime.Cancelled
---@overload fun(options: meltemi.options.cancel): meltemi.runtime.Cancelled
function m.cancel(session, options) end

---Stop a session's running turn.
---@param options? meltemi.options.cancel
---@return meltemi.runtime.Cancelled
function session:cancel(options) end

---@class meltemi.options.close
---@field session? meltemi.Ref # a name or an id prefix

---End a session's agent; the session can be resumed.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.close
---@return meltemi.sessions.Summary
---@overload fun(options: meltemi.options.close): meltemi.sessions.Summary
function m.close(session, options) end

---End a session's agent; the session can be resumed.
---@param options? meltemi.options.close
---@return meltemi.sessions.Summary
function session:close(options) end

---@class meltemi.options.sessions
---@field all? boolean # every session of every project
---@field native? string # list this agent's own sessions instead

---List this project's newest sessions, live or ended.
---@param options? meltemi.options.sessions
---@return meltemi.sessions.Summary[]
function m.sessions(options) end

---@class meltemi.options.log: meltemi.Callbacks
---@field session? meltemi.Ref # a name or an id prefix
---@field follow? boolean # go on until the session ends
---@field turns? integer # start this many turns from the end
---@field cursor? integer # start after the event that has this cursor

---Show what happened in a session.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.log
---@return meltemi.commands.Records
---@overload fun(options: meltemi.options.log): meltemi.commands.Records
function m.log(session, options) end

---Show what happened in a session.
---@param options? meltemi.options.log
---@return meltemi.commands.Records
function session:log(options) end

---@class meltemi.options.export
---@field session? meltemi.Ref # a name or an id prefix
---@field format? "markdown"|"md"|"jsonl" # by default, what the output's name says, or Markdown
---@field output? string # write to this file, which must not exist

---Write a session out as Markdown or JSON lines.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.export
---@return meltemi.commands.Export
---@overload fun(options: meltemi.options.export): meltemi.commands.Export
function m.export(session, options) end

---Write a session out as Markdown or JSON lines.
---@param options? meltemi.options.export
---@return meltemi.commands.Export
function session:export(options) end

---@class meltemi.options.options
---@field session? meltemi.Ref # a name or an id prefix
---@field id? string # one option, to list all its values

---List the options that a session's agent announces, with their values.
---@param session meltemi.Ref # a name or an id prefix
---@param id? string # one option, to list all its values
---@param options? meltemi.options.options
---@return meltemi.runtime.SessionOptions
---@overload fun(options: meltemi.options.options): meltemi.runtime.SessionOptions
function m.options(session, id, options) end

---List the options that a session's agent announces, with their values.
---@param id? string # one option, to list all its values
---@param options? meltemi.options.options
---@return meltemi.runtime.SessionOptions
---@overload fun(self: meltemi.Session, options: meltemi.options.options): meltemi.runtime.SessionOptions
function session:options(id, options) end

---@class meltemi.options.set_option: meltemi.Callbacks
---@field session? meltemi.Ref # a name or an id prefix
---@field id? string # an id that options lists, or model or effort
---@field value? string # a value that the agent announces

---Change a session's model, effort or another option.
---@param session meltemi.Ref # a name or an id prefix
---@param id string # an id that options lists, or model or effort
---@param value string # a value that the agent announces
---@param options? meltemi.options.set_option
---@return meltemi.runtime.OptionSet
---@overload fun(options: meltemi.options.set_option): meltemi.runtime.OptionSet
function m.set_option(session, id, value, options) end

---Change a session's model, effort or another option.
---@param id string # an id that options lists, or model or effort
---@param value string # a value that the agent announces
---@param options? meltemi.options.set_option
---@return meltemi.runtime.OptionSet
---@overload fun(self: meltemi.Session, options: meltemi.options.set_option): meltemi.runtime.OptionSet
function session:set_option(id, value, options) end

---@class meltemi.options.usage
---@field session? meltemi.Ref # count only this session
---@field by? string|string[] # group by any of day, project, agent, account, model and session; by default day,agent
---@field since? string # only turns since this date (2026-01-31), this long ago (7d), or today
---@field project? boolean # only this project

---Add up turns, tokens and cost from the session logs.
---@param session? meltemi.Ref # count only this session
---@param options? meltemi.options.usage
---@return meltemi.store.UsageReport
---@overload fun(options: meltemi.options.usage): meltemi.store.UsageReport
function m.usage(session, options) end

---Add up turns, tokens and cost from the session logs.
---@param options? meltemi.options.usage
---@return meltemi.store.UsageReport
function session:usage(options) end

---@class meltemi.options.pending

---List the requests that wait for a person, in any terminal.
---@param options? meltemi.options.pending
---@return meltemi.sessions.Request[]
function m.pending(options) end

---@class meltemi.options.allow
---@field id? integer # the request's number
---@field answers? string|string[] # for a question: a value, or NAME=VALUE for each field
---@field always? boolean # also save a rule that allows exactly this, in this project
---@field session? meltemi.Ref # also allow exactly this for as long as the session is open
---@field rule? string # a wider rule to keep instead: a command's leading words, a glob or a host

---Grant a request, or answer an agent's question.
---@param id integer # the request's number
---@param answers? string|string[] # for a question: a value, or NAME=VALUE for each field
---@param options? meltemi.options.allow
---@return meltemi.runtime.Answered
---@overload fun(options: meltemi.options.allow): meltemi.runtime.Answered
function m.allow(id, answers, options) end

---@class meltemi.options.deny
---@field id? integer # the request's number
---@field reason? string # why, for the log

---Refuse a request.
---@param id integer # the request's number
---@param options? meltemi.options.deny
---@return meltemi.runtime.Answered
---@overload fun(options: meltemi.options.deny): meltemi.runtime.Answered
function m.deny(id, options) end

---@class meltemi.options.grant
---@field session? meltemi.Ref # a name or an id prefix
---@field things? string|string[] # a path, a host, :PORT, env:NAME, or a bundle such as ssh
---@field write? boolean # let it write to the paths too
---@field always? boolean # also for every later session of this project
---@field revoke? boolean # take the things away instead

---Widen a session's sandbox, or list what it has been granted.
---@param session meltemi.Ref # a name or an id prefix
---@param things? string|string[] # a path, a host, :PORT, env:NAME, or a bundle such as ssh
---@param options? meltemi.options.grant
---@return meltemi.runtime.Grants
---@overload fun(options: meltemi.options.grant): meltemi.runtime.Grants
function m.grant(session, things, options) end

---Widen a session's sandbox, or list what it has been granted.
---@param things? string|string[] # a path, a host, :PORT, env:NAME, or a bundle such as ssh
---@param options? meltemi.options.grant
---@return meltemi.runtime.Grants
---@overload fun(self: meltemi.Session, options: meltemi.options.grant): meltemi.runtime.Grants
function session:grant(things, options) end

---@class meltemi.options.policy_list
---@field agent? string # the agent or profile that asks
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # the level of the session that asks
---@field here? boolean # ask about a session that works in place
---@field no_project? boolean # use only the deny and ask rules of the project's own files

---List the rules in force here, and what is built in.
---@param options? meltemi.options.policy_list
---@return meltemi.govern.Listing
function m.policy_list(options) end

---@class meltemi.options.policy_check
---@field command? string # a command line
---@field edit? string|string[] # a path to change; may be repeated
---@field read? string|string[] # a path to read; may be repeated
---@field fetch? string # an address to fetch
---@field tool? string # the name of a tool, alone or as the one that asks for the above
---@field agent? string # the agent or profile that asks
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # the level of the session that asks
---@field here? boolean # ask about a session that works in place
---@field no_project? boolean # use only the deny and ask rules of the project's own files

---Explain the verdict on a command, a path, an address or a tool.
---@param options? meltemi.options.policy_check
---@return meltemi.commands.PolicyVerdict
function m.policy_check(options) end

---@class meltemi.options.policy_test
---@field files? string|string[] # Lua files that call m.test

---Run the rules' examples and the Lua policy tests.
---@param files? string|string[] # Lua files that call m.test
---@param options? meltemi.options.policy_test
---@return meltemi.govern.Tests
---@overload fun(options: meltemi.options.policy_test): meltemi.govern.Tests
function m.policy_test(files, options) end

---@class meltemi.options.policy_replay
---@field sessions? string|string[] # the sessions to replay; by default all of this project's
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # judge at this level, not at each session's own

---Judge logged requests under today's policy, and list the verdicts that change.
---@param sessions? string|string[] # the sessions to replay; by default all of this project's
---@param options? meltemi.options.policy_replay
---@return meltemi.govern.Replay
---@overload fun(options: meltemi.options.policy_replay): meltemi.govern.Replay
function m.policy_replay(sessions, options) end

---@class meltemi.options.reload

---Apply edits of permissions.toml and init.lua to live sessions.
---@param options? meltemi.options.reload
---@return meltemi.runtime.Reloaded
function m.reload(options) end

---@class meltemi.options.trust
---@field revoke? boolean # forget that this project was trusted
---@field yes? boolean # act without asking

---Show what this project's own files would run or allow, and accept them.
---@param options? meltemi.options.trust
---@return meltemi.project.TrustReport
function m.trust(options) end

---@class meltemi.options.fleet
---@field agent? string # show all about one agent or profile

---List the agents and accounts, and the step that fixes each missing one.
---@param agent? string # show all about one agent or profile
---@param options? meltemi.options.fleet
---@return meltemi.fleet.Row[]
---@overload fun(options: meltemi.options.fleet): meltemi.fleet.Row[]
function m.fleet(agent, options) end

---@class meltemi.options.link
---@field agent? string # the agent
---@field name? string # what to call the account, such as work

---Add an account of an agent, with a login of its own.
---@param agent string # the agent
---@param name string # what to call the account, such as work
---@param options? meltemi.options.link
---@return meltemi.fleet.Link
---@overload fun(options: meltemi.options.link): meltemi.fleet.Link
function m.link(agent, name, options) end

---@class meltemi.options.unlink
---@field name? string # the profile, such as claude-work

---Forget a linked account, leaving its folder.
---@param name string # the profile, such as claude-work
---@param options? meltemi.options.unlink
---@return meltemi.fleet.Link
---@overload fun(options: meltemi.options.unlink): meltemi.fleet.Link
function m.unlink(name, options) end

---@class meltemi.options.registry_import
---@field file? string # the registry's JSON, or - for standard input

---Read the public ACP registry from a file.
---@param file string # the registry's JSON, or - for standard input
---@param options? meltemi.options.registry_import
---@return meltemi.fleet.Import
---@overload fun(options: meltemi.options.registry_import): meltemi.fleet.Import
function m.registry_import(file, options) end

---@class meltemi.options.registry_list

---List the imported entries, and what each still needs.
---@param options? meltemi.options.registry_list
---@return meltemi.fleet.Row[]
function m.registry_list(options) end

---@class meltemi.options.registry_enable
---@field id? string # an imported entry
---@field yes? boolean # act without asking

---Let an npx or uvx entry download its package on first use.
---@param id string # an imported entry
---@param options? meltemi.options.registry_enable
---@return meltemi.commands.RegistrySwitch
---@overload fun(options: meltemi.options.registry_enable): meltemi.commands.RegistrySwitch
function m.registry_enable(id, options) end

---@class meltemi.options.registry_disable
---@field id? string # an imported entry

---Stop using an npx or uvx entry.
---@param id string # an imported entry
---@param options? meltemi.options.registry_disable
---@return meltemi.commands.RegistrySwitch
---@overload fun(options: meltemi.options.registry_disable): meltemi.commands.RegistrySwitch
function m.registry_disable(id, options) end

---@class meltemi.options.login
---@field agent? string # an agent or a profile
---@field method? string # the id of the method to run
---@field list? boolean # only list the methods

---Sign an agent or a profile in, by one of the methods that it advertises.
---@param agent string # an agent or a profile
---@param options? meltemi.options.login
---@return meltemi.machine.Login
---@overload fun(options: meltemi.options.login): meltemi.machine.Login
function m.login(agent, options) end

---@class meltemi.options.models: meltemi.Callbacks
---@field agent? string # an agent or a profile; by default agent.id of config.toml

---List the models that an agent offers now.
---@param agent? string # an agent or a profile; by default agent.id of config.toml
---@param options? meltemi.options.models
---@return meltemi.machine.ModelList
---@overload fun(options: meltemi.options.models): meltemi.machine.ModelList
function m.models(agent, options) end

---@class meltemi.options.conform: meltemi.Callbacks
---@field agent? string # an agent or a profile
---@field model? string # model to run the checks on
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point the agent at
---@field timeout? meltemi.Duration # fail a check whose turn takes longer; 3m by default

---Check that an agent obeys the policy, resumes and cancels; this spends tokens.
---@param agent? string # an agent or a profile
---@param options? meltemi.options.conform
---@return meltemi.conform.Conformed[]
---@overload fun(options: meltemi.options.conform): meltemi.conform.Conformed[]
function m.conform(agent, options) end

---@class meltemi.options.doctor: meltemi.Callbacks
---@field quick? boolean # start no agent, and so say nothing about sign-ins

---Check git, configuration, policy, folders, agents and accounts.
---@param options? meltemi.options.doctor
---@return meltemi.machine.Report
function m.doctor(options) end

---@class meltemi.options.setup
---@field agent? string # the agent to use when none is named
---@field profile? "sandboxed"|"safe"|"autonomous" # how much agents do without asking; sandboxed by default
---@field yes? boolean # act without asking
---@field non_interactive? boolean # ask nothing

---Write a commented configuration and a starter policy.
---@param options? meltemi.options.setup
---@return meltemi.machine.SetupReport
function m.setup(options) end

---@class meltemi.options.skills
---@field skill? string # list only this one's copies
---@field agent? string # only what this agent or profile loads

---List the skills that agents load, and where each copy is.
---@param skill? string # list only this one's copies
---@param options? meltemi.options.skills
---@return meltemi.skills.Skill[]
---@overload fun(options: meltemi.options.skills): meltemi.skills.Skill[]
function m.skills(skill, options) end

---@class meltemi.options.skills_show
---@field skill? string # a name, or the path of one copy
---@field agent? string # only what this agent or profile loads

---Show a skill's copies, files and instructions.
---@param skill string # a name, or the path of one copy
---@param options? meltemi.options.skills_show
---@return meltemi.commands.SkillDetail
---@overload fun(options: meltemi.options.skills_show): meltemi.commands.SkillDetail
function m.skills_show(skill, options) end

---@class meltemi.options.skills_delete
---@field skill? string # a name, or the path of one copy
---@field agent? string # only what this agent or profile loads
---@field yes? boolean # act without asking

---Delete exactly one copy of a skill.
---@param skill string # a name, or the path of one copy
---@param options? meltemi.options.skills_delete
---@return meltemi.machine.SkillDeletion
---@overload fun(options: meltemi.options.skills_delete): meltemi.machine.SkillDeletion
function m.skills_delete(skill, options) end

---@class meltemi.options.plugins
---@field agent? string # only what this agent or profile loads

---List Claude Code's and Codex's plugins, and what they bring.
---@param options? meltemi.options.plugins
---@return meltemi.skills.Plugin[]
function m.plugins(options) end

---@class meltemi.options.plugins_uninstall
---@field plugin? string # NAME, or NAME@MARKETPLACE
---@field agent? string # only what this agent or profile loads
---@field scope? "user"|"project"|"local" # the installation that is meant
---@field yes? boolean # act without asking

---Uninstall a plugin through its agent's own CLI.
---@param plugin string # NAME, or NAME@MARKETPLACE
---@param options? meltemi.options.plugins_uninstall
---@return meltemi.machine.Uninstall
---@overload fun(options: meltemi.options.plugins_uninstall): meltemi.machine.Uninstall
function m.plugins_uninstall(plugin, options) end

---@class meltemi.options.dispatch: meltemi.Callbacks
---@field prompt? string # what every agent is to do
---@field agent? string|string[] # the agents or profiles; one may be named several times
---@field name? string # what the sessions' names start with; by default each agent's own
---@field check? string # a command that says whether the work is good; by default project.check of config.toml
---@field check_timeout? meltemi.Duration # fail a check that takes longer; 30m by default
---@field jobs? integer # how many agents work at once; by default all
---@field message? string # the message of each commit; by default the prompt's first line
---@field change? string # take the prompt from a task of this change
---@field task? string # which task of the change
---@field model? string # model to use; no prompt is sent unless the agent takes it
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point this launch at
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # what happens to an action that no rule covers
---@field sandbox? "auto"|"required"|"agent"|"off" # whether a session with its own tree is sandboxed
---@field here? boolean # work in place, not in a worktree
---@field from? string # start from this branch, tag or commit, without your uncommitted files
---@field no_project? boolean # use only the deny and ask rules of the project's own files
---@field timeout? meltemi.Duration # cancel a turn that takes longer
---@field ask_wait? meltemi.Duration # how long a request waits for allow or deny when nobody is watching
---@field max_cost? number # stop once the cost that the agent reports passes this many dollars
---@field max_turns? integer # refuse prompts after this many
---@field file? string|string[] # attach a file or an image; may be repeated

---Give one prompt to several agents at once, and compare the results.
---@param prompt? string # what every agent is to do
---@param options? meltemi.options.dispatch
---@return meltemi.dispatch.Attempt[]
---@overload fun(options: meltemi.options.dispatch): meltemi.dispatch.Attempt[]
function m.dispatch(prompt, options) end

---@class meltemi.options.diff
---@field session? meltemi.Ref # a name or an id prefix
---@field paths? string|string[] # only these files and folders
---@field stat? boolean # list the files and their line counts, without the patch
---@field since? integer # compare with this checkpoint

---Show what a session has changed.
---@param session meltemi.Ref # a name or an id prefix
---@param paths? string|string[] # only these files and folders
---@param options? meltemi.options.diff
---@return meltemi.commands.SessionDiff
---@overload fun(options: meltemi.options.diff): meltemi.commands.SessionDiff
function m.diff(session, paths, options) end

---Show what a session has changed.
---@param paths? string|string[] # only these files and folders
---@param options? meltemi.options.diff
---@return meltemi.commands.SessionDiff
---@overload fun(self: meltemi.Session, options: meltemi.options.diff): meltemi.commands.SessionDiff
function session:diff(paths, options) end

---@class meltemi.options.sync: meltemi.Callbacks
---@field session? meltemi.Ref # a name or an id prefix
---@field no_agent? boolean # leave any conflicts in the session's files
---@field ask_wait? meltemi.Duration # on resume, how long a request waits when nobody is watching
---@field without_script? boolean # on resume, drop the hooks and the budget of the script that ran the session

---Bring your branch and files, as they are now, into a session.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.sync
---@return meltemi.work.Synced
---@overload fun(options: meltemi.options.sync): meltemi.work.Synced
function m.sync(session, options) end

---Bring your branch and files, as they are now, into a session.
---@param options? meltemi.options.sync
---@return meltemi.work.Synced
function session:sync(options) end

---@class meltemi.options.land
---@field session? meltemi.Ref # a name or an id prefix
---@field more? string|string[] # more sessions, which land after it
---@field branch? string # make this branch in your repository, and touch nothing else
---@field no_commit? boolean # merge the changes into your files, and commit nothing
---@field take_removals? boolean # also remove the uncommitted files and edits of yours that the session has removed
---@field message? string # make one commit with this message
---@field check? string # go ahead only if this command passes on the result
---@field check_timeout? meltemi.Duration # fail a check that takes longer; 30m by default
---@field no_verify? boolean # skip the commit hooks, and the search for conflict markers
---@field yes? boolean # act without asking

---Bring sessions' changes from their worktrees to your branch.
---@param session meltemi.Ref # a name or an id prefix
---@param more? string|string[] # more sessions, which land after it
---@param options? meltemi.options.land
---@return meltemi.work.Landings
---@overload fun(options: meltemi.options.land): meltemi.work.Landings
function m.land(session, more, options) end

---Bring sessions' changes from their worktrees to your branch.
---@param more? string|string[] # more sessions, which land after it
---@param options? meltemi.options.land
---@return meltemi.work.Landings
---@overload fun(self: meltemi.Session, options: meltemi.options.land): meltemi.work.Landings
function session:land(more, options) end

---@class meltemi.options.push
---@field session? meltemi.Ref # a name or an id prefix
---@field branch? string # the remote branch; meltemi/SESSION by default
---@field remote? string # the remote; by default the one that git push would use
---@field pr? boolean # also open a pull request, with gh or glab
---@field message? string # make one commit with this message
---@field check? string # go ahead only if this command passes on the result
---@field check_timeout? meltemi.Duration # fail a check that takes longer; 30m by default
---@field no_verify? boolean # skip the commit hooks, and the search for conflict markers
---@field yes? boolean # act without asking

---Push a session's own changes as a branch, and open a pull request.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.push
---@return meltemi.work.Pushed
---@overload fun(options: meltemi.options.push): meltemi.work.Pushed
function m.push(session, options) end

---Push a session's own changes as a branch, and open a pull request.
---@param options? meltemi.options.push
---@return meltemi.work.Pushed
function session:push(options) end

---@class meltemi.options.checkpoints
---@field session? meltemi.Ref # a name or an id prefix

---List the saved states of a session's files.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.checkpoints
---@return meltemi.work.CheckpointRow[]
---@overload fun(options: meltemi.options.checkpoints): meltemi.work.CheckpointRow[]
function m.checkpoints(session, options) end

---List the saved states of a session's files.
---@param options? meltemi.options.checkpoints
---@return meltemi.work.CheckpointRow[]
function session:checkpoints(options) end

---@class meltemi.options.revert
---@field session? meltemi.Ref # a name or an id prefix
---@field checkpoint? integer # by default the latest
---@field yes? boolean # act without asking

---Put a session's files back as they were at a checkpoint.
---@param session meltemi.Ref # a name or an id prefix
---@param checkpoint? integer # by default the latest
---@param options? meltemi.options.revert
---@return meltemi.work.Reverted
---@overload fun(options: meltemi.options.revert): meltemi.work.Reverted
function m.revert(session, checkpoint, options) end

---Put a session's files back as they were at a checkpoint.
---@param checkpoint? integer # by default the latest
---@param options? meltemi.options.revert
---@return meltemi.work.Reverted
---@overload fun(self: meltemi.Session, options: meltemi.options.revert): meltemi.work.Reverted
function session:revert(checkpoint, options) end

---@class meltemi.options.worktrees
---@field all? boolean # those of every project

---List this project's worktrees and the work that they hold.
---@param options? meltemi.options.worktrees
---@return meltemi.work.WorktreeRow[]
function m.worktrees(options) end

---@class meltemi.options.worktrees_remove
---@field sessions? string|string[] # names or id prefixes
---@field yes? boolean # act without asking

---Delete the worktrees of ended sessions.
---@param sessions string|string[] # names or id prefixes
---@param options? meltemi.options.worktrees_remove
---@return meltemi.work.RemovedWorktrees
---@overload fun(options: meltemi.options.worktrees_remove): meltemi.work.RemovedWorktrees
function m.worktrees_remove(sessions, options) end

---@class meltemi.options.prune
---@field older_than? string # how long a session must have lain unused; 30d by default, 0 for any
---@field all? boolean # those of every project
---@field yes? boolean # act without asking

---Delete old ended sessions, with their logs and checkpoints.
---@param options? meltemi.options.prune
---@return meltemi.work.Pruned
function m.prune(options) end

---@class meltemi.options.path
---@field session? meltemi.Ref # a name or an id prefix

---Print the folder that a session works in.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.path
---@return meltemi.commands.Folder
---@overload fun(options: meltemi.options.path): meltemi.commands.Folder
function m.path(session, options) end

---Print the folder that a session works in.
---@param options? meltemi.options.path
---@return meltemi.commands.Folder
function session:path(options) end

---@class meltemi.options.constitution: meltemi.Callbacks
---@field guidance? string # what the principles should say
---@field yes? boolean # adopt the draft without asking
---@field agent? string # an agent or a profile; by default agent.id of config.toml
---@field model? string # model to use; no prompt is sent unless the agent takes it
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point this launch at
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # what happens to an action that no rule covers
---@field sandbox? "auto"|"required"|"agent"|"off" # whether a session with its own tree is sandboxed
---@field here? boolean # work in place, not in a worktree
---@field from? string # start from this branch, tag or commit, without your uncommitted files
---@field no_project? boolean # use only the deny and ask rules of the project's own files
---@field timeout? meltemi.Duration # cancel a turn that takes longer
---@field ask_wait? meltemi.Duration # how long a request waits for allow or deny when nobody is watching
---@field max_cost? number # stop once the cost that the agent reports passes this many dollars
---@field max_turns? integer # refuse prompts after this many

---Have an agent draft the project's principles, then adopt them.
---@param guidance? string # what the principles should say
---@param options? meltemi.options.constitution
---@return meltemi.method.Constitution
---@overload fun(options: meltemi.options.constitution): meltemi.method.Constitution
function m.constitution(guidance, options) end

---@class meltemi.options.explore: meltemi.Callbacks
---@field topic? string # what to find out
---@field agent? string # an agent or a profile; by default agent.id of config.toml
---@field model? string # model to use; no prompt is sent unless the agent takes it
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point this launch at
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # what happens to an action that no rule covers
---@field sandbox? "auto"|"required"|"agent"|"off" # whether a session with its own tree is sandboxed
---@field here? boolean # work in place, not in a worktree
---@field from? string # start from this branch, tag or commit, without your uncommitted files
---@field no_project? boolean # use only the deny and ask rules of the project's own files
---@field timeout? meltemi.Duration # cancel a turn that takes longer
---@field ask_wait? meltemi.Duration # how long a request waits for allow or deny when nobody is watching
---@field max_cost? number # stop once the cost that the agent reports passes this many dollars
---@field max_turns? integer # refuse prompts after this many

---Think a question through with an agent that can change nothing.
---@param topic string # what to find out
---@param options? meltemi.options.explore
---@return meltemi.method.Draft
---@overload fun(options: meltemi.options.explore): meltemi.method.Draft
function m.explore(topic, options) end

---@class meltemi.options.propose: meltemi.Callbacks
---@field idea? string # what should change, in any language
---@field name? string # what to call the change; by default it is made from the idea's first line
---@field agent? string # an agent or a profile; by default agent.id of config.toml
---@field model? string # model to use; no prompt is sent unless the agent takes it
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point this launch at
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # what happens to an action that no rule covers
---@field sandbox? "auto"|"required"|"agent"|"off" # whether a session with its own tree is sandboxed
---@field here? boolean # work in place, not in a worktree
---@field from? string # start from this branch, tag or commit, without your uncommitted files
---@field no_project? boolean # use only the deny and ask rules of the project's own files
---@field timeout? meltemi.Duration # cancel a turn that takes longer
---@field ask_wait? meltemi.Duration # how long a request waits for allow or deny when nobody is watching
---@field max_cost? number # stop once the cost that the agent reports passes this many dollars
---@field max_turns? integer # refuse prompts after this many

---Have an agent turn an idea into a proposal and spec deltas.
---@param idea string # what should change, in any language
---@param options? meltemi.options.propose
---@return meltemi.method.Draft
---@overload fun(options: meltemi.options.propose): meltemi.method.Draft
function m.propose(idea, options) end

---@class meltemi.options.plan: meltemi.Callbacks
---@field change? string # an open change
---@field guidance? string # what the plan should take into account
---@field agent? string # an agent or a profile; by default agent.id of config.toml
---@field model? string # model to use; no prompt is sent unless the agent takes it
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point this launch at
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # what happens to an action that no rule covers
---@field sandbox? "auto"|"required"|"agent"|"off" # whether a session with its own tree is sandboxed
---@field here? boolean # work in place, not in a worktree
---@field from? string # start from this branch, tag or commit, without your uncommitted files
---@field no_project? boolean # use only the deny and ask rules of the project's own files
---@field timeout? meltemi.Duration # cancel a turn that takes longer
---@field ask_wait? meltemi.Duration # how long a request waits for allow or deny when nobody is watching
---@field max_cost? number # stop once the cost that the agent reports passes this many dollars
---@field max_turns? integer # refuse prompts after this many

---Have an agent write a change's design and ordered tasks.
---@param change string # an open change
---@param guidance? string # what the plan should take into account
---@param options? meltemi.options.plan
---@return meltemi.method.Draft
---@overload fun(options: meltemi.options.plan): meltemi.method.Draft
function m.plan(change, guidance, options) end

---@class meltemi.options.review: meltemi.Callbacks
---@field change? string # an open change
---@field items? string|string[] # a number from the list, or a requirement's name
---@field approve? boolean # approve the items
---@field reject? boolean # reject the items, so that the change cannot be archived
---@field comment? string # tell the agent what to revise
---@field hold? boolean # keep the comment, to send it later with others
---@field send? boolean # send the comments that were kept
---@field list? boolean # only list the items, also on a terminal
---@field agent? string # an agent or a profile; by default agent.id of config.toml
---@field model? string # model to use; no prompt is sent unless the agent takes it
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point this launch at
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # what happens to an action that no rule covers
---@field sandbox? "auto"|"required"|"agent"|"off" # whether a session with its own tree is sandboxed
---@field here? boolean # work in place, not in a worktree
---@field from? string # start from this branch, tag or commit, without your uncommitted files
---@field no_project? boolean # use only the deny and ask rules of the project's own files
---@field timeout? meltemi.Duration # cancel a turn that takes longer
---@field ask_wait? meltemi.Duration # how long a request waits for allow or deny when nobody is watching
---@field max_cost? number # stop once the cost that the agent reports passes this many dollars
---@field max_turns? integer # refuse prompts after this many

---Approve, reject or comment on each delta of a change.
---@param change string # an open change
---@param items? string|string[] # a number from the list, or a requirement's name
---@param options? meltemi.options.review
---@return meltemi.method.Review
---@overload fun(options: meltemi.options.review): meltemi.method.Review
function m.review(change, items, options) end

---@class meltemi.options.implement: meltemi.Callbacks
---@field change? string # an open change
---@field agent? string # an agent or a profile; by default agent.id of config.toml
---@field model? string # model to use; no prompt is sent unless the agent takes it
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point this launch at
---@field autonomy? "read-only"|"safe"|"edits"|"sandboxed"|"autonomous" # what happens to an action that no rule covers
---@field sandbox? "auto"|"required"|"agent"|"off" # whether a session with its own tree is sandboxed
---@field here? boolean # work in place, not in a worktree
---@field from? string # start from this branch, tag or commit, without your uncommitted files
---@field no_project? boolean # use only the deny and ask rules of the project's own files
---@field timeout? meltemi.Duration # cancel a turn that takes longer
---@field ask_wait? meltemi.Duration # how long a request waits for allow or deny when nobody is watching
---@field max_cost? number # stop once the cost that the agent reports passes this many dollars
---@field max_turns? integer # refuse prompts after this many
---@field check? string # a command that must succeed; by default project.check of config.toml
---@field no_check? boolean # run no check command
---@field task? string # stop after the task with this id
---@field dry_run? boolean # list the tasks, and run nothing

---Have an agent do a change's tasks, one commit each.
---@param change string # an open change
---@param options? meltemi.options.implement
---@return meltemi.method.Implementation
---@overload fun(options: meltemi.options.implement): meltemi.method.Implementation
function m.implement(change, options) end

---@class meltemi.options.verify: meltemi.Callbacks
---@field change? string # an open change
---@field check? string # a command that must succeed; by default project.check of config.toml
---@field no_check? boolean # run no check command
---@field mark? string|string[] # a scenario that you checked yourself; may be repeated
---@field note? string # how you checked it
---@field unmark? string|string[] # a scenario whose mark to withdraw; may be repeated

---Link a change's scenarios to tests, and run the check.
---@param change string # an open change
---@param options? meltemi.options.verify
---@return meltemi.method.Verification
---@overload fun(options: meltemi.options.verify): meltemi.method.Verification
function m.verify(change, options) end

---@class meltemi.options.archive: meltemi.Callbacks
---@field change? string # an open change
---@field check? string # a command that must succeed; by default project.check of config.toml
---@field no_check? boolean # run no check command
---@field dry_run? boolean # make every check and show the merge, but write nothing
---@field yes? boolean # replace or remove requirements even if their text is not committed

---Fold a finished change into the living specs.
---@param change string # an open change
---@param options? meltemi.options.archive
---@return meltemi.method.Archival
---@overload fun(options: meltemi.options.archive): meltemi.method.Archival
function m.archive(change, options) end

---@class meltemi.options.validate
---@field change? string # a change to check, and merge without writing
---@field all? boolean # check the living specs and every open change

---Check the living specs, or one change against them.
---@param change? string # a change to check, and merge without writing
---@param options? meltemi.options.validate
---@return meltemi.method.Validation
---@overload fun(options: meltemi.options.validate): meltemi.method.Validation
function m.validate(change, options) end

---@class meltemi.options.changes
---@field archived? boolean # list the archived changes instead

---List the open changes, and what each needs next.
---@param options? meltemi.options.changes
---@return meltemi.method.Summary[]
function m.changes(options) end

---@class meltemi.options.specs
---@field capability? string # the spec to print

---List the living specs, or print one.
---@param capability? string # the spec to print
---@param options? meltemi.options.specs
---@return meltemi.method.Capability[]
---@overload fun(options: meltemi.options.specs): meltemi.method.Capability[]
function m.specs(capability, options) end

---@class meltemi.options.project
---@field change? string # the active change, when several are open
---@field file? string|string[] # another instruction file, from the project's root; may be repeated
---@field dry_run? boolean # write nothing, and exit 1 if a file is out of date

---Write the project's context into AGENTS.md, CLAUDE.md and GEMINI.md.
---@param change? string # the active change, when several are open
---@param options? meltemi.options.project
---@return meltemi.method.Projection
---@overload fun(options: meltemi.options.project): meltemi.method.Projection
function m.project(change, options) end

---@class meltemi.commands.Export
---@field format string
---@field path? string
---@field text? string

---@class meltemi.commands.Folder
---@field session string
---@field name string
---@field dir string

---@class meltemi.commands.PolicyVerdict
---@field verdict string
---@field source string
---@field reason? string
---@field summary string
---@field actions meltemi.policy.Action[]
---@field autonomy string
---@field sandbox string
---@field untrusted? string[]

---@class meltemi.commands.Records

---@class meltemi.commands.RegistrySwitch
---@field confirm? string
---@field token? string
---@field id string
---@field runner string
---@field public package string
---@field enabled boolean
---@field missing? string

---@class meltemi.commands.SessionDiff
---@field session string
---@field name string
---@field project? string
---@field files meltemi.git.File[]
---@field added integer
---@field removed integer
---@field patch string
---@field left_out? string[]

---@class meltemi.commands.SkillCopyDetail
---@field path string
---@field links_to? string
---@field scope string
---@field plugin? string
---@field public protected boolean
---@field agents string[]
---@field name string
---@field description string
---@field problem? string
---@field files string[]
---@field instructions string

---@class meltemi.commands.SkillDetail
---@field name string
---@field description string
---@field agents string[]
---@field copies meltemi.commands.SkillCopyDetail[]

---@class meltemi.commands.StatusReport
---@field version string
---@field contract integer
---@field config string
---@field data string
---@field endpoint string
---@field serving boolean
---@field processes meltemi.runtime.ProcessReport[]

---@class meltemi.commands.Stopped
---@field stopped meltemi.runtime.ProcessReport[]

---@class meltemi.conform.Conformed
---@field agent string
---@field outcome string
---@field level integer
---@field verified_level? integer
---@field version? string
---@field date? string
---@field checks meltemi.conform.Trait[]
---@field cost_usd? number
---@field reason? string
---@field remedy? string

---@class meltemi.conform.Trait
---@field name string
---@field outcome string
---@field detail? string

---@class meltemi.dialect.Content
---@field type string
---@field path? string
---@field oldText? string
---@field newText? string
---@field content? table

---@class meltemi.dialect.Location
---@field path string

---@class meltemi.dialect.ToolCall
---@field toolCallId string
---@field title? string
---@field kind? string
---@field name? string
---@field status? string
---@field rawInput? any
---@field locations? meltemi.dialect.Location[]
---@field content? meltemi.dialect.Content[]
---@field _meta? any

---@class meltemi.dispatch.Attempt: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field dir string
---@field sandbox? string
---@field text string
---@field stop_reason string
---@field cost_usd? number
---@field tokens? meltemi.sessions.Tokens
---@field turn? integer
---@field account? string
---@field model? string
---@field effort? string
---@field seconds number
---@field changes? meltemi.sessions.Changes
---@field denied? integer
---@field unanswered? integer
---@field unasked? string[]
---@field failure? meltemi.fault.Error
---@field check? string
---@field check_command? string
---@field check_run? meltemi.runner.Exit
---@field check_failure? string
---@field commit? string
---@field commit_error? meltemi.fault.Error

---@class meltemi.fault.Error
---@field code integer
---@field kind string
---@field message string
---@field remedy string
---@field exit integer

---@class meltemi.fleet.Conformance
---@field date string
---@field version string
---@field level integer
---@field passed string[]
---@field failed string[]
---@field skipped string[]

---@class meltemi.fleet.Diagnosis
---@field message string
---@field remedy string
---@field blocks boolean

---@class meltemi.fleet.Distribution
---@field public package? string
---@field archive? string
---@field cmd? string
---@field args? string[]
---@field env? table<string, string>

---@class meltemi.fleet.Import
---@field imported meltemi.fleet.Imported[]
---@field skipped meltemi.fleet.Skipped[]
---@field disabled string[]

---@class meltemi.fleet.Imported
---@field id string
---@field name string
---@field version string
---@field binary? meltemi.fleet.Distribution
---@field public package? meltemi.fleet.Distribution
---@field runner? string
---@field enabled? boolean

---@class meltemi.fleet.Layer
---@field layer string
---@field program string
---@field path? string
---@field found? string
---@field script? boolean

---@class meltemi.fleet.Link
---@field profile string
---@field agent string
---@field variable string
---@field dir string
---@field login string

---@class meltemi.fleet.Row
---@field id string
---@field name string
---@field alias? string
---@field source string
---@field agent? string
---@field level integer
---@field verified_level? integer
---@field conformance? meltemi.fleet.Conformance
---@field state string
---@field layers meltemi.fleet.Layer[]
---@field sandbox? string
---@field sandbox_step? string
---@field problem? string
---@field remedy? string
---@field default? boolean
---@field overrides? boolean
---@field linked? boolean
---@field command? string[]
---@field login? string
---@field context_variable? string
---@field context? string
---@field levers? string[]
---@field model? string
---@field effort? string
---@field provider? string
---@field legal? string
---@field diagnoses? meltemi.fleet.Diagnosis[]

---@class meltemi.fleet.Skipped
---@field id string
---@field reason string

---@class meltemi.git.Commit
---@field id string
---@field message string

---@class meltemi.git.File
---@field path string
---@field from? string
---@field status string
---@field added integer
---@field removed integer
---@field binary? boolean

---@class meltemi.govern.Case
---@field source string
---@field name string
---@field problem? string

---@class meltemi.govern.Listing
---@field autonomy string
---@field sandbox string
---@field rules meltemi.policy.Rule[]
---@field unused meltemi.policy.Rule[]
---@field lua boolean
---@field untrusted string[]
---@field built_in_reads string[]
---@field bookkeeping string[]
---@field harmless_variables string[]
---@field guarded string[]
---@field secret string[]

---@class meltemi.govern.Overturn
---@field session string
---@field name string
---@field title string
---@field was string
---@field now string
---@field source string
---@field reason? string
---@field times integer

---@class meltemi.govern.Replay
---@field requests integer
---@field changes meltemi.govern.Overturn[]

---@class meltemi.govern.Tests
---@field passed integer
---@field failed integer
---@field cases meltemi.govern.Case[]
---@field skipped? string[]

---@class meltemi.machine.Finding
---@field check string
---@field name? string
---@field status string
---@field message string
---@field remedy? string

---@class meltemi.machine.Login
---@field agent string
---@field methods meltemi.sessions.SignIn[]
---@field gesture? string
---@field method? string
---@field confirmed? boolean

---@class meltemi.machine.ModelList
---@field agent string
---@field source string
---@field models meltemi.sessions.Choice[]
---@field current? string
---@field efforts? string[]

---@class meltemi.machine.Report
---@field ready boolean
---@field findings meltemi.machine.Finding[]

---@class meltemi.machine.SetupFile
---@field path string
---@field state string

---@class meltemi.machine.SetupReport
---@field confirm? string
---@field token? string
---@field agent string
---@field profile string
---@field files meltemi.machine.SetupFile[]
---@field next string[]

---@class meltemi.machine.SkillDeletion
---@field confirm? string
---@field token? string
---@field copy meltemi.skills.Copy
---@field files string[]
---@field breaks_links string[]
---@field deleted boolean

---@class meltemi.machine.Uninstall
---@field confirm? string
---@field token? string
---@field plugin meltemi.skills.Plugin
---@field command string[]
---@field uninstalled boolean

---@class meltemi.method.Archival
---@field change string
---@field folder? string
---@field specs meltemi.method.Folded[]
---@field projected? string[]
---@field dry_run? boolean
---@field findings? meltemi.spec.Finding[]
---@field verification? meltemi.method.Verification
---@field ready? boolean

---@class meltemi.method.Capability
---@field capability string
---@field file string
---@field purpose string
---@field requirements meltemi.spec.Requirement[]
---@field text? string

---@class meltemi.method.Constitution
---@field file string
---@field current string
---@field proposed? string
---@field adopted boolean
---@field draft? meltemi.method.Draft

---@class meltemi.method.Draft: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field dir string
---@field sandbox? string
---@field text string
---@field stop_reason string
---@field cost_usd? number
---@field tokens? meltemi.sessions.Tokens
---@field turn? integer
---@field account? string
---@field model? string
---@field effort? string
---@field seconds number
---@field changes? meltemi.sessions.Changes
---@field denied? integer
---@field unanswered? integer
---@field unasked? string[]
---@field failure? meltemi.fault.Error
---@field change? string
---@field files string[]
---@field attempts integer
---@field valid boolean
---@field findings meltemi.spec.Finding[]
---@field strayed? string[]
---@field deltas? integer
---@field tasks? integer

---@class meltemi.method.Evidence
---@field scenario string
---@field capability string
---@field requirement string
---@field status string
---@field test? string
---@field note? string

---@class meltemi.method.Folded
---@field capability string
---@field file string
---@field created? boolean
---@field added integer
---@field modified integer
---@field removed integer
---@field renamed integer
---@field skipped? integer

---@class meltemi.method.Implementation: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field dir string
---@field sandbox? string
---@field text string
---@field stop_reason string
---@field cost_usd? number
---@field tokens? meltemi.sessions.Tokens
---@field turn? integer
---@field account? string
---@field model? string
---@field effort? string
---@field seconds number
---@field changes? meltemi.sessions.Changes
---@field denied? integer
---@field unanswered? integer
---@field unasked? string[]
---@field failure? meltemi.fault.Error
---@field change string
---@field tasks meltemi.method.Progress[]
---@field complete boolean
---@field unlanded boolean
---@field dry_run? boolean

---@class meltemi.method.Item
---@field number integer
---@field capability string
---@field requirement string
---@field operation string
---@field from? string
---@field file string
---@field line integer
---@field state string
---@field comment? string
---@field text string
---@field before? string
---@field dropped? string[]
---@field stale? boolean

---@class meltemi.method.Progress
---@field id string
---@field title string
---@field state string
---@field commit? string
---@field reason? string
---@field unchanged? boolean
---@field requirements meltemi.spec.Ref[]
---@field check? string
---@field check_command? string
---@field check_run? meltemi.runner.Exit
---@field check_failure? string

---@class meltemi.method.Projected
---@field file string
---@field state string
---@field link? string

---@class meltemi.method.Projection
---@field files meltemi.method.Projected[]
---@field dry_run? boolean

---@class meltemi.method.Review
---@field change string
---@field items meltemi.method.Item[]
---@field pending integer
---@field approved integer
---@field rejected integer
---@field unsent integer
---@field findings meltemi.spec.Finding[]
---@field redraft? meltemi.method.Draft

---@class meltemi.method.Summary
---@field name string
---@field folder string
---@field archived? string
---@field capabilities string[]
---@field deltas integer
---@field approved integer
---@field rejected integer
---@field tasks integer
---@field tasks_done integer
---@field findings integer
---@field next? string

---@class meltemi.method.Validation
---@field change? string
---@field valid boolean
---@field specs integer
---@field findings meltemi.spec.Finding[]

---@class meltemi.method.Verification
---@field change string
---@field dir string
---@field worktree boolean
---@field session? string
---@field tasks_pending integer
---@field verified boolean
---@field scenarios meltemi.method.Evidence[]
---@field unverified integer
---@field findings meltemi.spec.Finding[]
---@field check? string
---@field check_command? string
---@field check_run? meltemi.runner.Exit
---@field check_failure? string
---@field marked? boolean

---@class meltemi.policy.Action
---@field kind string
---@field command string
---@field program? string
---@field args? string[]
---@field path string
---@field tool? string
---@field host? string
---@field url? string
---@field opaque? boolean
---@field verdict string
---@field source string
---@field reason? string
---@field needs? string[]

---@class meltemi.policy.Rule
---@field effect string
---@field kind? string[]
---@field tool? string[]
---@field command? string[]
---@field path? string[]
---@field host? string[]
---@field agent? string[]
---@field env? string[]
---@field exact? boolean
---@field project? string
---@field reason? string
---@field match? string[]
---@field not_match? string[]
---@field source string

---@class meltemi.project.TrustReport
---@field root string
---@field trusted boolean
---@field changed boolean
---@field files meltemi.project.TrustedFile[]
---@field confirm? string
---@field token? string

---@class meltemi.project.TrustedFile
---@field path string
---@field state string
---@field agent_settings? boolean
---@field text string

---@class meltemi.runner.Exit
---@field ok boolean
---@field status integer
---@field output string
---@field timed_out? boolean
---@field seconds number
---@field blocked? string[]
---@field explanation? string

---@class meltemi.runtime.Answered
---@field id integer
---@field session string
---@field title string
---@field outcome string
---@field always? boolean
---@field rules? meltemi.policy.Rule[]
---@field file? string
---@field granted? string[]
---@field unsaved? string

---@class meltemi.runtime.Cancelled: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field state string
---@field account? string
---@field model? string
---@field effort? string
---@field project string
---@field dir string
---@field created string
---@field sandbox string
---@field ports? meltemi.sessions.Port[]
---@field turns integer
---@field cost_usd? number
---@field queued? integer
---@field pending? integer[]
---@field cancelling? boolean
---@field title? string
---@field error? meltemi.fault.Error
---@field cancelled boolean

---@class meltemi.runtime.Grants
---@field session string
---@field name string
---@field granted string[]
---@field standing string[]
---@field added? meltemi.sessions.Need[]
---@field revoked? string[]
---@field caveats? string[]
---@field tmp string

---@class meltemi.runtime.OptionSet: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field live boolean
---@field options meltemi.sessions.Option[]
---@field id? string
---@field value string

---@class meltemi.runtime.ProcessReport
---@field pid integer
---@field role string
---@field endpoint string
---@field started string
---@field watches? boolean
---@field sessions string[]

---@class meltemi.runtime.Reloaded
---@field sessions string[]

---@class meltemi.runtime.SessionOptions: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field live boolean
---@field options meltemi.sessions.Option[]
---@field id? string

---@class meltemi.sessions.Changes
---@field files integer
---@field added integer
---@field removed integer
---@field landable boolean
---@field left_out? string[]
---@field conflicts? meltemi.sessions.Clash[]

---@class meltemi.sessions.Choice
---@field value string
---@field name? string

---@class meltemi.sessions.Clash
---@field with? string
---@field paths string[]

---@class meltemi.sessions.Field
---@field name string
---@field label? string
---@field type string
---@field choices? string[]
---@field required? boolean

---@class meltemi.sessions.Need
---@field thing string
---@field way_out? string

---@class meltemi.sessions.Option
---@field id string
---@field name? string
---@field category? string
---@field type string
---@field current? string
---@field values meltemi.sessions.Choice[]
---@field locked? boolean

---@class meltemi.sessions.Port
---@field port integer
---@field url string

---@class meltemi.sessions.Queued
---@field turn integer
---@field text string
---@field files? string[]
---@field timeout? number

---@class meltemi.sessions.Request
---@field id integer
---@field session string
---@field name string
---@field title string
---@field reason? string
---@field source? string
---@field call? meltemi.dialect.ToolCall
---@field actions? meltemi.policy.Action[]
---@field needs? meltemi.sessions.Need[]
---@field fields? meltemi.sessions.Field[]
---@field project? string

---@class meltemi.sessions.Result: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field dir string
---@field sandbox? string
---@field text string
---@field stop_reason string
---@field cost_usd? number
---@field tokens? meltemi.sessions.Tokens
---@field turn? integer
---@field account? string
---@field model? string
---@field effort? string
---@field seconds number
---@field changes? meltemi.sessions.Changes
---@field denied? integer
---@field unanswered? integer
---@field unasked? string[]
---@field failure? meltemi.fault.Error

---@class meltemi.sessions.SignIn
---@field id string
---@field name string
---@field description? string
---@field type string

---@class meltemi.sessions.Summary: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field state string
---@field account? string
---@field model? string
---@field effort? string
---@field project string
---@field dir string
---@field created string
---@field sandbox string
---@field ports? meltemi.sessions.Port[]
---@field turns integer
---@field cost_usd? number
---@field queued? integer
---@field pending? integer[]
---@field cancelling? boolean
---@field title? string
---@field error? meltemi.fault.Error

---@class meltemi.sessions.Tokens
---@field input integer
---@field output integer
---@field thought? integer
---@field cached_read? integer
---@field cached_write? integer
---@field partial? boolean

---@class meltemi.skills.Copy
---@field path string
---@field links_to? string
---@field scope string
---@field plugin? string
---@field public protected boolean
---@field agents string[]
---@field name string
---@field description string
---@field problem? string

---@class meltemi.skills.Plugin
---@field id string
---@field agent string
---@field version string
---@field description string
---@field scope string
---@field project? string
---@field enabled boolean
---@field path string
---@field skills string[]
---@field mcp_servers string[]
---@field apps string[]
---@field commands string[]
---@field subagents string[]
---@field hooks string[]

---@class meltemi.skills.Skill
---@field name string
---@field description string
---@field agents string[]
---@field copies meltemi.skills.Copy[]

---@class meltemi.spec.Finding
---@field file string
---@field line integer
---@field rule string
---@field message string

---@class meltemi.spec.Ref
---@field capability string
---@field requirement string

---@class meltemi.spec.Requirement
---@field name string
---@field line integer
---@field description string
---@field scenarios meltemi.spec.Scenario[]
---@field operation? string
---@field from? string

---@class meltemi.spec.Scenario
---@field name string
---@field line integer
---@field steps meltemi.spec.Step[]

---@class meltemi.spec.Step
---@field marker string
---@field text string

---@class meltemi.store.UsageReport
---@field by string[]
---@field rows meltemi.store.UsageRow[]
---@field total meltemi.store.UsageRow
---@field unreadable? string[]

---@class meltemi.store.UsageRow: meltemi.Session
---@field day? string
---@field project? string
---@field agent? string
---@field account? string
---@field model? string
---@field session? string
---@field name? string
---@field sessions integer
---@field turns integer
---@field cost_usd? number
---@field turns_without_cost integer
---@field tokens? meltemi.sessions.Tokens
---@field turns_without_tokens integer

---@class meltemi.work.CheckpointRow
---@field number integer
---@field reason string
---@field turn? integer
---@field time string
---@field tree string
---@field epoch? integer
---@field prompt? string

---@class meltemi.work.Landed
---@field session string
---@field name string
---@field project? string
---@field files meltemi.git.File[]
---@field added integer
---@field branch string
---@field detached? boolean
---@field commits meltemi.git.Commit[]
---@field squashed? boolean
---@field uncommitted? string
---@field overlap? string[]
---@field replaced? string[]
---@field saved? string
---@field untracked? string[]
---@field left_out? string[]
---@field resumed? boolean
---@field worktree_removed? boolean
---@field ignored? string[]
---@field landed boolean
---@field committed boolean
---@field new_branch? boolean
---@field check? string
---@field check_command? string
---@field check_run? meltemi.runner.Exit
---@field check_failure? string
---@field conflicts_after? meltemi.sessions.Clash[]
---@field error? meltemi.fault.Error

---@class meltemi.work.Landings
---@field session string
---@field name string
---@field project? string
---@field files meltemi.git.File[]
---@field added integer
---@field branch string
---@field detached? boolean
---@field commits meltemi.git.Commit[]
---@field squashed? boolean
---@field uncommitted? string
---@field overlap? string[]
---@field replaced? string[]
---@field saved? string
---@field untracked? string[]
---@field left_out? string[]
---@field resumed? boolean
---@field worktree_removed? boolean
---@field ignored? string[]
---@field committed boolean
---@field new_branch? boolean
---@field check? string
---@field check_command? string
---@field check_run? meltemi.runner.Exit
---@field check_failure? string
---@field conflicts_after? meltemi.sessions.Clash[]
---@field error? meltemi.fault.Error
---@field sessions? meltemi.work.Landed[]
---@field confirm? string
---@field token? string

---@class meltemi.work.Pruned
---@field older_than string
---@field sessions meltemi.work.PrunedSession[]
---@field kept meltemi.work.PrunedSession[]
---@field spares? string[]
---@field confirm? string
---@field token? string

---@class meltemi.work.PrunedSession
---@field session string
---@field name string
---@field project? string
---@field last_used string
---@field log_bytes integer
---@field ignored? string[]
---@field reason? string
---@field notices? string[]

---@class meltemi.work.Pushed
---@field session string
---@field name string
---@field project? string
---@field files meltemi.git.File[]
---@field added integer
---@field removed integer
---@field branch string
---@field remote? string
---@field commits meltemi.git.Commit[]
---@field rewritten? boolean
---@field squashed? boolean
---@field left_out? string[]
---@field commit? string
---@field pushed boolean
---@field check? string
---@field check_command? string
---@field check_run? meltemi.runner.Exit
---@field check_failure? string
---@field forge? string
---@field url? string
---@field confirm? string

---@class meltemi.work.RemovedWorktrees
---@field worktrees meltemi.work.WorktreeRow[]
---@field confirm? string
---@field token? string

---@class meltemi.work.Reverted
---@field session string
---@field name string
---@field project? string
---@field files meltemi.git.File[]
---@field added integer
---@field removed integer
---@field checkpoint integer
---@field undo? integer
---@field in_place boolean
---@field confirm? string

---@class meltemi.work.Synced
---@field session string
---@field name string
---@field project? string
---@field files meltemi.git.File[]
---@field added integer
---@field removed integer
---@field branch string
---@field conflicts string[]
---@field undo? integer
---@field turn? meltemi.Result
---@field unresolved string[]

---@class meltemi.work.WorktreeRow
---@field session string
---@field name string
---@field project string
---@field tree string
---@field dir string
---@field branch? string
---@field from? string
---@field no_project? boolean
---@field sandboxed? boolean
---@field files meltemi.git.File[]
---@field added integer
---@field removed integer
---@field commits integer
---@field left_out? string[]
---@field ignored? string[]
---@field dropped? string[]
---@field unlanded boolean
---@field conflicts? meltemi.sessions.Clash[]
---@field live? string
---@field error? meltemi.fault.Error
---@field checkpoint? integer
---@field notices? string[]
