package sessions

import (
	"cmp"
	"context"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

// The types of sign-in method. One that Meltemi does not know counts as the agent's.
const (
	SignInTerminal = "terminal"
	SignInAgent    = "agent"
)

// SignIn is a way to sign in that an agent advertises.
type SignIn struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	Type        string `json:"type"`

	// A terminal method runs Program, or else the agent's CLI, with Args. If Appended is set, they
	// follow the arguments that launch the agent.
	Program  string   `json:"-"`
	Args     []string `json:"-"`
	Appended bool     `json:"-"`
	Env      []string `json:"-"`
}

// SignIns lists the methods that the agent advertises.
func (h *Introduction) SignIns() (methods []SignIn) {
	for _, raw := range h.AuthMethods {
		if method := readSignIn(raw); method.ID != "" {
			methods = append(methods, method)
		}
	}
	return methods
}

func readSignIn(raw jsonx.Raw) SignIn {
	said := gjson.ParseBytes(raw)
	method := SignIn{ID: said.Get("id").Str, Description: said.Get("description").Str, Type: SignInTerminal}
	method.Name = cmp.Or(said.Get("name").Str, method.ID)
	how := said.Get("_meta.terminal-auth")
	switch {
	case how.IsObject():
		method.Program = how.Get("command").Str
	case said.Get("type").Str == SignInTerminal:
		how = said
		method.Appended = true
	case said.Get("_meta.type").Str == SignInTerminal:
		how = said.Get("_meta")
	default:
		method.Type = SignInAgent
		return method
	}
	for _, arg := range how.Get("args").Array() {
		method.Args = append(method.Args, arg.String())
	}
	if env := how.Get("env"); env.IsObject() {
		for name, value := range env.ForEach {
			method.Env = append(method.Env, name.Str+"="+value.String())
		}
	}
	return method
}

// Authenticate has the agent run a sign-in of its own. There is no time limit: a person takes part.
func (q *Inquiry) Authenticate(ctx context.Context, method SignIn) error {
	err := q.Call(ctx, acp.AgentMethodAuthenticate, acp.AuthenticateRequest{MethodId: acp.AuthMethodId(method.ID)}, nil)
	if err == nil || ctx.Err() != nil {
		return err
	}
	remedy := "`meltemi login " + q.name + " --list` shows the other methods"
	if q.launch.Login != "" {
		remedy += "; or run: " + q.launch.Login
	}
	return fault.From(err).Try("%s", remedy)
}
