---@meta meltemi
-- Annotations for the Lua language server: add this folder to its `workspace.library`.
-- The verbs' own are generated, in verbs.lua.

---@alias meltemi.Duration number|string seconds, or text such as "5m"
---@alias meltemi.Ref string|meltemi.Session a name, an id prefix or a handle
---@alias meltemi.Agent string|meltemi.AskOptions an agent or a profile, or options that name one
---@alias meltemi.Candidate meltemi.Agent|fun(): any
---@alias meltemi.Verdict "allow"|"ask"|"deny"

---@class meltemi.Error
---@field kind string such as "rate_limit", "signed_out", "crash", "budget", "schema" or "usage"
---@field code integer
---@field message string
---@field remedy string
---@field exit integer the exit status that it causes if it is not caught
---@field where string file:line
---@field done? meltemi.Result what was achieved before the failure

---Whatever describes a session has its methods: a result, a row of m.sessions, an event.
---@class meltemi.Session: meltemi.SessionVerbs
---@field session string its id
---@field name string
---@field agent string
---@field [string] any a script may keep its own notes on it
local Session = {}

---Sends a prompt and waits for its turn to end.
---@param prompt string
---@param options? meltemi.TurnOptions
---@return meltemi.Result
---@overload fun(self: meltemi.Session, options: meltemi.TurnOptions): meltemi.Result
function Session:ask(prompt, options) end

---Runs a command in the session's folder.
---@param command string|string[] a shell line, or a program and its arguments
---@param options? { timeout: meltemi.Duration?, discard: boolean? } with discard, what it changes in a worktree is put aside
---@return meltemi.Exec
function Session:exec(command, options) end

---@class meltemi.Result: meltemi.sessions.Result
---@field value? any the answer, decoded, if a schema was given and the turn was not cut short
---@field attempts? integer how many prompts that took

---@class meltemi.Exec
---@field ok boolean
---@field status integer
---@field output string standard output and standard error
---@field timed_out? boolean
---@field seconds number

---@class meltemi.Event: meltemi.Session
---@field turn? integer

---@class meltemi.ToolCall: meltemi.Event
---@field id string
---@field title string
---@field kind string
---@field status string
---@field input? table
---@field paths string[]

---@class meltemi.Usage: meltemi.Event
---@field cost_usd? number since the previous such event
---@field tokens? meltemi.sessions.Tokens

---@class meltemi.Callbacks
---@field on_session_start? fun(event: meltemi.Event)
---@field on_turn_start? fun(event: meltemi.Event)
---@field on_turn_end? fun(result: meltemi.Result)
---@field on_text? fun(text: string, event: meltemi.Event)
---@field on_thought? fun(text: string, event: meltemi.Event)
---@field on_tool_call? fun(call: meltemi.ToolCall)
---@field on_decision? fun(decision: table)
---@field on_usage? fun(usage: meltemi.Usage)
---@field on_record? fun(record: table)

---@class meltemi.Structured
---@field schema? table|string a JSON Schema that the answer must match
---@field retries? integer how often to ask again if it does not; 2 by default

---@class meltemi.TurnOptions: meltemi.options.direct, meltemi.Structured
---@class meltemi.AskOptions: meltemi.options.session, meltemi.Structured

---@class meltemi.ChoiceOptions: meltemi.AskOptions
---@field agents? meltemi.Candidate[]
---@field accept? fun(result: meltemi.Result): any for race and cascade
---@field on? string[] for failover and cascade, the kinds of error after which the next is tried

---@class meltemi.PoolOptions: meltemi.options.session
---@field size? integer
---@field agents? string[] used in turn

---@class meltemi.Pool
---@field sessions meltemi.Session[]
---@field ask fun(self: meltemi.Pool, prompt: string, options?: meltemi.TurnOptions): meltemi.Result
---@field map fun(self: meltemi.Pool, prompts: string[], options?: meltemi.TurnOptions): meltemi.Result[]
---@field with fun(self: meltemi.Pool, use: fun(session: meltemi.Session): any): any
---@field close fun(self: meltemi.Pool)

---@class meltemi.Action
---@field kind "execute"|"read"|"edit"|"fetch"|"other"
---@field command? string one simple command; nil for what cannot be analysed
---@field program? string
---@field args string[]
---@field path? string
---@field relative? string the path, from the session's tree if it is inside it
---@field reads boolean it is a read, a built-in read command or bookkeeping
---@field tool? string
---@field host? string
---@field url? string
---@field opaque boolean
---@field session string
---@field agent string
---@field autonomy string
---@field matches fun(self: meltemi.Action, glob: string, ...: string): boolean

---@class meltemi.Regexp
---@field test fun(self: meltemi.Regexp, text: string?): boolean?
---@field match fun(self: meltemi.Regexp, text: string?): string?, ...
---@field find fun(self: meltemi.Regexp, text: string?): integer?, integer?
---@field replace fun(self: meltemi.Regexp, text: string?, replacement: string): string?

---@class meltemi.Json
---@field encode fun(value: any, options?: { indent: boolean? }): string
---@field decode fun(text: string): any
---@field array fun(list?: any[]): any[] marks a table as an array, even if it is empty
---@field null userdata

---@class meltemi: meltemi.Verbs
---@field json meltemi.Json
local m = {}

---Runs one turn in a session of its own, and closes it.
---@param agent meltemi.Agent
---@param prompt string
---@param options? meltemi.AskOptions
---@return meltemi.Result
---@overload fun(options: meltemi.AskOptions): meltemi.Result
function m.ask(agent, prompt, options) end

---Runs functions side by side. The first error cancels the others.
---@param functions (fun(): any)[]
---@param options? { jobs: integer? }
---@return any[] results in order
function m.parallel(functions, options) end

---Calls a function on each item, side by side. The first error cancels the others.
---@generic T, R
---@param list T[]
---@param fn fun(item: T, index: integer): R?
---@param options? { jobs: integer? }
---@return R[] results in order
function m.map(list, fn, options) end

---Tries all candidates at once, and cancels the others when one is accepted.
---@param candidates meltemi.Candidate[]|meltemi.ChoiceOptions
---@param prompt? string|fun(candidate: any): any
---@param options? meltemi.ChoiceOptions
---@return meltemi.Result? winner
---@return integer? index
function m.race(candidates, prompt, options) end

---Tries candidates in order, until one is not rate-limited, signed out or crashed.
---@param candidates meltemi.Candidate[]|meltemi.ChoiceOptions
---@param prompt? string|fun(candidate: any): any
---@param options? meltemi.ChoiceOptions
---@return meltemi.Result result
---@return meltemi.Error[] errors of those before it
function m.failover(candidates, prompt, options) end

---Tries candidates in order, until one's result is accepted.
---@param candidates meltemi.Candidate[]|meltemi.ChoiceOptions
---@param prompt? string|fun(candidate: any): any
---@param accept? meltemi.ChoiceOptions|fun(result: meltemi.Result): any
---@param options? meltemi.ChoiceOptions
---@return meltemi.Result? accepted
---@return meltemi.Result[] rejected
function m.cascade(candidates, prompt, accept, options) end

---Opens sessions that are lent to one task at a time.
---@param options meltemi.PoolOptions
---@return meltemi.Pool
function m.pool(options) end

---Adds a permission hook or an event handler.
---@param event "session_start"|"session_end"|"turn_start"|"decision"|"record"
---@param handler fun(event: meltemi.Event|table)
---@overload fun(event: "permission", hook: fun(action: meltemi.Action): meltemi.Verdict?, string?)
---@overload fun(event: "turn_end", handler: fun(result: meltemi.Result))
---@overload fun(event: "text"|"thought", handler: fun(text: string, event: meltemi.Event))
---@overload fun(event: "tool_call", handler: fun(call: meltemi.ToolCall))
---@overload fun(event: "usage", handler: fun(usage: meltemi.Usage))
function m.on(event, handler) end

---Compiles an RE2 pattern, which matches in linear time whatever the text.
---@param pattern string
---@return meltemi.Regexp
function m.regexp(pattern) end

---Adds a case for `policy test`.
---@param name string
---@param fn fun()
function m.test(name, fn) end

---Fails unless the policy gives a request this verdict.
---@param verdict meltemi.Verdict
---@param request string|meltemi.options.policy_check a command line, or the options of `policy check`
function m.expect(verdict, request) end

---Adds a verb to the shell and the command line. Only init.lua can.
---@param name string
---@param definition { help: string?, run: fun(args: string[]): any }
function m.command(name, definition) end

---Runs a command in the caller's folder.
---@param command string|string[] a shell line, or a program and its arguments
---@param options? { timeout: meltemi.Duration? }
---@return meltemi.Exec
function m.exec(command, options) end

---Asks the person. With nobody to ask, the answer is no.
---@param question string
---@return boolean
function m.confirm(question) end

---Waits, while other tasks run.
---@param duration meltemi.Duration
function m.sleep(duration) end

---Sets, or only reads, the cost limit that the script's sessions share.
---@param dollars? number
---@return { limit_usd: number?, spent_usd: number? }
function m.budget(dollars) end

---Writes a value for a person to read.
---@param value any
---@return string
function m.inspect(value) end

return m
