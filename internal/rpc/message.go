package rpc

import (
	"bytes"
	"errors"

	"meltemi/internal/jsonx"
)

// Error codes that JSON-RPC defines.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeNoMethod       = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// Error is a JSON-RPC error object.
type Error struct {
	Code    int       `json:"code"`
	Message string    `json:"message"`
	Data    jsonx.Raw `json:"data,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// NoMethod is the answer to a request that the receiver does not know.
func NoMethod(method string) *Error {
	return &Error{Code: CodeNoMethod, Message: "method not found: " + method}
}

type incoming struct {
	ID     jsonx.Raw `json:"id"`
	Method string    `json:"method"`
	Params jsonx.Raw `json:"params"`
	Result jsonx.Raw `json:"result"`
	Error  jsonx.Raw `json:"error"`
}

// parse fills m from line, reusing its buffers.
func (m *incoming) parse(line []byte) bool {
	*m = incoming{ID: m.ID[:0], Params: m.Params[:0]}
	return jsonx.Unmarshal(line, m) == nil && (m.Method != "" || len(m.ID) > 0)
}

// key identifies a request whether its id came back as 1 or as "1".
func key(id jsonx.Raw) string { return string(bytes.Trim(id, `"`)) }

func present(value jsonx.Raw) bool { return len(value) > 0 && value.Kind() != 'n' }

// failure reads the error member, which some agents send as a bare string.
func (m *incoming) failure() error {
	if !present(m.Error) {
		return nil
	}
	e := &Error{Code: CodeInternal}
	if jsonx.Unmarshal(m.Error, e) != nil && jsonx.Unmarshal(m.Error, &e.Message) != nil {
		e.Message = string(m.Error)
	}
	return e
}

type outgoing struct {
	Version string    `json:"jsonrpc"`
	ID      jsonx.Raw `json:"id,omitzero"`
	Method  string    `json:"method,omitzero"`
	Params  any       `json:"params,omitzero"`
	Result  any       `json:"result,omitzero"`
	Error   *Error    `json:"error,omitzero"`
}

func response(id jsonx.Raw, result any, err error) outgoing {
	m := outgoing{ID: id}
	switch {
	case errors.As(err, &m.Error):
	case err != nil:
		m.Error = &Error{Code: CodeInternal, Message: err.Error()}
	case result == nil:
		m.Result = jsonx.Raw("null")
	default:
		m.Result = result
	}
	return m
}

const cancelMethod = "$/cancel_request"

type cancelParams struct {
	RequestID jsonx.Raw `json:"requestId"`
}
