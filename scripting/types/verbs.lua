---@meta
-- Made from the verb table by: go test ./tools/annotations -update

---@class meltemi.Verbs
local m = {}

---@class meltemi.SessionVerbs
local session = {}

---@class meltemi.options.status

---Show the running meltemi processes, their sessions and the folders in use.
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
---@field autonomy? "read-only"|"safe"|"edits"|"autonomous" # what happens to an action that no rule covers
---@field here? boolean # work in place, not in a worktree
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

---Wait until a session has nothing left to do, and print its last answer.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.wait
---@return meltemi.Result
---@overload fun(options: meltemi.options.wait): meltemi.Result
function m.wait(session, options) end

---Wait until a session has nothing left to do, and print its last answer.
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
---@return meltemi.commands.Cancelled
---@overload fun(options: meltemi.options.cancel): meltemi.commands.Cancelled
function m.cancel(session, options) end

---Stop a session's running turn.
---@param options? meltemi.options.cancel
---@return meltemi.commands.Cancelled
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
---@return meltemi.commands.SessionOptions
---@overload fun(options: meltemi.options.options): meltemi.commands.SessionOptions
function m.options(session, id, options) end

---List the options that a session's agent announces, with their values.
---@param id? string # one option, to list all its values
---@param options? meltemi.options.options
---@return meltemi.commands.SessionOptions
---@overload fun(self: meltemi.Session, options: meltemi.options.options): meltemi.commands.SessionOptions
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
---@return meltemi.commands.OptionSet
---@overload fun(options: meltemi.options.set_option): meltemi.commands.OptionSet
function m.set_option(session, id, value, options) end

---Change a session's model, effort or another option.
---@param id string # an id that options lists, or model or effort
---@param value string # a value that the agent announces
---@param options? meltemi.options.set_option
---@return meltemi.commands.OptionSet
---@overload fun(self: meltemi.Session, options: meltemi.options.set_option): meltemi.commands.OptionSet
function session:set_option(id, value, options) end

---@class meltemi.options.usage
---@field session? meltemi.Ref # count only this session
---@field by? string|string[] # group by any of day, project, agent, account, model and session; by default day,agent
---@field since? string # only turns since this date (2026-01-31), this long ago (7d), or today
---@field project? boolean # only this project

---Add up turns, tokens and cost from the session logs.
---@param session? meltemi.Ref # count only this session
---@param options? meltemi.options.usage
---@return meltemi.commands.UsageReport
---@overload fun(options: meltemi.options.usage): meltemi.commands.UsageReport
function m.usage(session, options) end

---Add up turns, tokens and cost from the session logs.
---@param options? meltemi.options.usage
---@return meltemi.commands.UsageReport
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

---Grant a request, or answer an agent's question.
---@param id integer # the request's number
---@param answers? string|string[] # for a question: a value, or NAME=VALUE for each field
---@param options? meltemi.options.allow
---@return meltemi.commands.Answered
---@overload fun(options: meltemi.options.allow): meltemi.commands.Answered
function m.allow(id, answers, options) end

---@class meltemi.options.deny
---@field id? integer # the request's number
---@field reason? string # why, for the log

---Refuse a request.
---@param id integer # the request's number
---@param options? meltemi.options.deny
---@return meltemi.commands.Answered
---@overload fun(options: meltemi.options.deny): meltemi.commands.Answered
function m.deny(id, options) end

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
---@return meltemi.commands.Login
---@overload fun(options: meltemi.options.login): meltemi.commands.Login
function m.login(agent, options) end

---@class meltemi.options.models: meltemi.Callbacks
---@field agent? string # an agent or a profile; by default agent.id of config.toml

---List the models that an agent offers now.
---@param agent? string # an agent or a profile; by default agent.id of config.toml
---@param options? meltemi.options.models
---@return meltemi.commands.ModelList
---@overload fun(options: meltemi.options.models): meltemi.commands.ModelList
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
---@return meltemi.commands.Conformed[]
---@overload fun(options: meltemi.options.conform): meltemi.commands.Conformed[]
function m.conform(agent, options) end

---@class meltemi.options.skills
---@field agent? string # only what this agent or profile loads

---List the skills that agents load, and where each copy is.
---@param options? meltemi.options.skills
---@return meltemi.skills.Skill[]
function m.skills(options) end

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
---@return meltemi.commands.SkillDeletion
---@overload fun(options: meltemi.options.skills_delete): meltemi.commands.SkillDeletion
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
---@return meltemi.commands.Uninstall
---@overload fun(options: meltemi.options.plugins_uninstall): meltemi.commands.Uninstall
function m.plugins_uninstall(plugin, options) end

---@class meltemi.options.dispatch: meltemi.Callbacks
---@field prompt? string # what every agent is to do
---@field agent? string|string[] # the agents or profiles; one may be named several times
---@field name? string # what the sessions' names start with; by default each agent's own
---@field check? string # a command that says whether the work is good; by default project.check of config.toml
---@field check_timeout? meltemi.Duration # fail a check that takes longer; 10m by default
---@field jobs? integer # how many agents work at once; by default all
---@field message? string # the message of each commit; by default the prompt's first line
---@field change? string # take the prompt from a task of this change
---@field task? string # which task of the change
---@field model? string # model to use; no prompt is sent unless the agent takes it
---@field effort? string # reasoning effort, in the agent's own words
---@field provider? string # a [[fleet.provider]] to point this launch at
---@field autonomy? "read-only"|"safe"|"edits"|"autonomous" # what happens to an action that no rule covers
---@field here? boolean # work in place, not in a worktree
---@field no_project? boolean # use only the deny and ask rules of the project's own files
---@field timeout? meltemi.Duration # cancel a turn that takes longer
---@field ask_wait? meltemi.Duration # how long a request waits for allow or deny when nobody is watching
---@field max_cost? number # stop once the cost that the agent reports passes this many dollars
---@field max_turns? integer # refuse prompts after this many
---@field file? string|string[] # attach a file or an image; may be repeated

---Give one prompt to several agents at once, and compare the results.
---@param prompt? string # what every agent is to do
---@param options? meltemi.options.dispatch
---@return meltemi.commands.Attempt[]
---@overload fun(options: meltemi.options.dispatch): meltemi.commands.Attempt[]
function m.dispatch(prompt, options) end

---@class meltemi.options.diff
---@field session? meltemi.Ref # a name or an id prefix
---@field stat? boolean # list the files and their line counts, without the patch
---@field since? integer # compare with this checkpoint

---Show what a session has changed.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.diff
---@return meltemi.commands.SessionDiff
---@overload fun(options: meltemi.options.diff): meltemi.commands.SessionDiff
function m.diff(session, options) end

---Show what a session has changed.
---@param options? meltemi.options.diff
---@return meltemi.commands.SessionDiff
function session:diff(options) end

---@class meltemi.options.land
---@field session? meltemi.Ref # a name or an id prefix
---@field message? string # land as one commit with this message
---@field no_commit? boolean # merge the changes into your files, and commit nothing
---@field no_verify? boolean # skip the pre-commit and commit-msg hooks
---@field yes? boolean # act without asking

---Bring a session's changes from its worktree to your branch.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.land
---@return meltemi.commands.Landed
---@overload fun(options: meltemi.options.land): meltemi.commands.Landed
function m.land(session, options) end

---Bring a session's changes from its worktree to your branch.
---@param options? meltemi.options.land
---@return meltemi.commands.Landed
function session:land(options) end

---@class meltemi.options.checkpoints
---@field session? meltemi.Ref # a name or an id prefix

---List the saved states of a session's files.
---@param session meltemi.Ref # a name or an id prefix
---@param options? meltemi.options.checkpoints
---@return meltemi.commands.CheckpointRow[]
---@overload fun(options: meltemi.options.checkpoints): meltemi.commands.CheckpointRow[]
function m.checkpoints(session, options) end

---List the saved states of a session's files.
---@param options? meltemi.options.checkpoints
---@return meltemi.commands.CheckpointRow[]
function session:checkpoints(options) end

---@class meltemi.options.revert
---@field session? meltemi.Ref # a name or an id prefix
---@field checkpoint? integer # its number; by default the latest
---@field yes? boolean # act without asking

---Put a session's files back as they were at a checkpoint.
---@param session meltemi.Ref # a name or an id prefix
---@param checkpoint? integer # its number; by default the latest
---@param options? meltemi.options.revert
---@return meltemi.commands.Reverted
---@overload fun(options: meltemi.options.revert): meltemi.commands.Reverted
function m.revert(session, checkpoint, options) end

---Put a session's files back as they were at a checkpoint.
---@param checkpoint? integer # its number; by default the latest
---@param options? meltemi.options.revert
---@return meltemi.commands.Reverted
---@overload fun(self: meltemi.Session, options: meltemi.options.revert): meltemi.commands.Reverted
function session:revert(checkpoint, options) end

---@class meltemi.options.worktrees
---@field all? boolean # those of every project

---List this project's worktrees and the work that they hold.
---@param options? meltemi.options.worktrees
---@return meltemi.commands.WorktreeRow[]
function m.worktrees(options) end

---@class meltemi.options.worktrees_remove
---@field sessions? string|string[] # names or id prefixes
---@field yes? boolean # act without asking

---Delete the worktrees and branches of ended sessions.
---@param sessions string|string[] # names or id prefixes
---@param options? meltemi.options.worktrees_remove
---@return meltemi.commands.RemovedWorktrees
---@overload fun(options: meltemi.options.worktrees_remove): meltemi.commands.RemovedWorktrees
function m.worktrees_remove(sessions, options) end

---@class meltemi.options.prune
---@field older_than? string # how long a session must have lain unused; 30d by default, 0 for any
---@field all? boolean # those of every project
---@field yes? boolean # act without asking

---Delete old ended sessions, with their logs and checkpoints.
---@param options? meltemi.options.prune
---@return meltemi.commands.Pruned
function m.prune(options) end

---@class meltemi.commands.Answered
---@field id integer
---@field session string
---@field title string
---@field outcome string

---@class meltemi.commands.Attempt: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field dir string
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
---@field check_run? meltemi.worktree.Outcome
---@field commit? string
---@field commit_error? meltemi.fault.Error

---@class meltemi.commands.Cancelled: meltemi.Session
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
---@field turns integer
---@field cost_usd? number
---@field queued? integer
---@field pending? integer[]
---@field cancelling? boolean
---@field title? string
---@field error? meltemi.fault.Error
---@field cancelled boolean

---@class meltemi.commands.CheckpointRow
---@field number integer
---@field reason string
---@field turn? integer
---@field time string
---@field tree string
---@field epoch? integer
---@field prompt? string

---@class meltemi.commands.Conformed
---@field agent string
---@field outcome string
---@field level integer
---@field verified_level? integer
---@field version? string
---@field date? string
---@field checks meltemi.runtime.ConformCheck[]
---@field cost_usd? number
---@field reason? string
---@field remedy? string

---@class meltemi.commands.Export
---@field format string
---@field path? string
---@field text? string

---@class meltemi.commands.Landed
---@field session string
---@field name string
---@field files meltemi.worktree.File[]
---@field added integer
---@field branch string
---@field commits meltemi.worktree.Commit[]
---@field uncommitted? string
---@field overlap? string[]
---@field saved? string
---@field left_out? string[]
---@field resumed? boolean
---@field worktree_removed? boolean
---@field landed boolean
---@field committed boolean
---@field confirm? string

---@class meltemi.commands.Login
---@field agent string
---@field methods meltemi.sessions.SignIn[]
---@field gesture? string
---@field method? string
---@field confirmed? boolean

---@class meltemi.commands.ModelList
---@field agent string
---@field source string
---@field models meltemi.sessions.Choice[]
---@field current? string
---@field efforts? string[]

---@class meltemi.commands.OptionSet: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field live boolean
---@field options meltemi.sessions.Option[]
---@field id? string
---@field value string

---@class meltemi.commands.ProcessReport
---@field pid integer
---@field role string
---@field endpoint string
---@field started string
---@field sessions string[]

---@class meltemi.commands.Pruned
---@field older_than string
---@field sessions meltemi.commands.PrunedSession[]
---@field kept meltemi.commands.PrunedSession[]
---@field confirm? string
---@field token? string

---@class meltemi.commands.PrunedSession
---@field session string
---@field name string
---@field last_used string
---@field log_bytes integer
---@field ignored? string[]
---@field reason? string

---@class meltemi.commands.Records

---@class meltemi.commands.RegistrySwitch
---@field confirm? string
---@field token? string
---@field id string
---@field runner string
---@field public package string
---@field enabled boolean
---@field missing? string

---@class meltemi.commands.RemovedWorktrees
---@field worktrees meltemi.commands.WorktreeRow[]
---@field confirm? string
---@field token? string

---@class meltemi.commands.Reverted
---@field session string
---@field name string
---@field files meltemi.worktree.File[]
---@field added integer
---@field removed integer
---@field checkpoint integer
---@field undo? integer
---@field in_place boolean
---@field confirm? string

---@class meltemi.commands.SessionDiff
---@field session string
---@field name string
---@field files meltemi.worktree.File[]
---@field added integer
---@field removed integer
---@field patch string
---@field left_out? string[]

---@class meltemi.commands.SessionOptions: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field live boolean
---@field options meltemi.sessions.Option[]
---@field id? string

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

---@class meltemi.commands.SkillDeletion
---@field confirm? string
---@field token? string
---@field copy meltemi.skills.Copy
---@field files string[]
---@field breaks_links string[]
---@field deleted boolean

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
---@field processes meltemi.commands.ProcessReport[]

---@class meltemi.commands.Stopped
---@field stopped meltemi.commands.ProcessReport[]

---@class meltemi.commands.Uninstall
---@field confirm? string
---@field token? string
---@field plugin meltemi.skills.Plugin
---@field command string[]
---@field uninstalled boolean

---@class meltemi.commands.UsageReport
---@field by string[]
---@field rows meltemi.commands.UsageRow[]
---@field total meltemi.commands.UsageRow
---@field unreadable? string[]

---@class meltemi.commands.UsageRow: meltemi.Session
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

---@class meltemi.commands.WorktreeRow
---@field session string
---@field name string
---@field project string
---@field tree string
---@field dir string
---@field branch? string
---@field files meltemi.worktree.File[]
---@field added integer
---@field removed integer
---@field commits integer
---@field left_out? string[]
---@field ignored? string[]
---@field unlanded boolean
---@field live? string
---@field error? meltemi.fault.Error
---@field checkpoint? integer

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

---@class meltemi.policy.Action
---@field kind string
---@field command string
---@field program? string
---@field args? string[]
---@field path string
---@field tool? string
---@field host? string
---@field opaque? boolean
---@field verdict string
---@field source string
---@field reason? string

---@class meltemi.policy.Call
---@field toolCallId string
---@field title? string
---@field kind? string
---@field name? string
---@field status? string
---@field rawInput? any
---@field locations? meltemi.policy.Location[]
---@field content? meltemi.policy.Content[]
---@field _meta? any

---@class meltemi.policy.Content
---@field type string
---@field path? string
---@field oldText? string
---@field newText? string
---@field content? table

---@class meltemi.policy.Location
---@field path string

---@class meltemi.runtime.ConformCheck
---@field name string
---@field outcome string
---@field detail? string

---@class meltemi.sessions.Changes
---@field files integer
---@field added integer
---@field removed integer
---@field landable boolean
---@field left_out? string[]

---@class meltemi.sessions.Choice
---@field value string
---@field name? string

---@class meltemi.sessions.Field
---@field name string
---@field label? string
---@field type string
---@field choices? string[]
---@field required? boolean

---@class meltemi.sessions.Option
---@field id string
---@field name? string
---@field category? string
---@field type string
---@field current? string
---@field values meltemi.sessions.Choice[]
---@field locked? boolean

---@class meltemi.sessions.Queued
---@field turn integer
---@field text string
---@field files? string[]

---@class meltemi.sessions.Request
---@field id integer
---@field session string
---@field name string
---@field title string
---@field reason? string
---@field source? string
---@field call? meltemi.policy.Call
---@field actions? meltemi.policy.Action[]
---@field fields? meltemi.sessions.Field[]

---@class meltemi.sessions.Result: meltemi.Session
---@field session string
---@field name string
---@field agent string
---@field dir string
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

---@class meltemi.worktree.Commit
---@field id string
---@field message string

---@class meltemi.worktree.File
---@field path string
---@field from? string
---@field status string
---@field added integer
---@field removed integer
---@field binary? boolean

---@class meltemi.worktree.Outcome
---@field ok boolean
---@field status integer
---@field output string
---@field timed_out? boolean
---@field seconds number
