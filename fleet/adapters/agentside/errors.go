package agentside

import (
	"context"
	"errors"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/fault"
)

// ACP's error codes.
const (
	codeAuthRequired  = -32000
	codeNotFound      = -32002
	codeInvalidParams = -32602
	codeInternal      = -32603
)

// WireError turns err into an ACP error. Its message reads well in any client, and its data is the whole fault.
func WireError(err error) error {
	var ready *acp.RequestError
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case errors.As(err, &ready):
		return ready
	}
	failure := fault.From(err)
	code := codeInternal
	switch {
	case fault.SignedOut.Is(err): // a client adds the remedy, from the sign-in methods
		return acp.NewRequestError(codeAuthRequired, failure.Message, failure)
	case fault.Usage.Is(err):
		code = codeInvalidParams
	}
	return acp.NewRequestError(code, failure.Message+" ("+failure.Remedy+")", failure)
}

// ProviderError classes a failure that the model's provider answered with this HTTP status, which may be 0.
func (c CLI) ProviderError(status int, message string) error {
	switch status {
	case 401:
		return c.SignedOut(message)
	case 429:
		return fault.RateLimit.Errorf("%s", message).Try("wait, or use another account")
	}
	return fault.Agent.Errorf("%s", message).
		Try("that is the agent's own error: try again, or run %s by itself to see why", c.program)
}

// GateOpen is the refusal of a CLI that would act without asking.
func (c CLI) GateOpen(why, remedy string) error {
	return fault.Refused.Errorf("%s would act without asking: %s", c.program, why).Try("%s", remedy)
}
