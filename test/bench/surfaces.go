//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"meltemi/internal/jsonx"
	"meltemi/test/harness"
)

// client is a connection to a warm `serve`.
type client struct {
	box     *harness.Box
	conn    net.Conn
	answers *bufio.Reader
}

func serve(b *harness.Box) *client {
	var status struct {
		Endpoint string `json:"endpoint"`
	}
	b.Run("status", "--json").JSON(&status)
	go b.Start(b.Command("meltemi", "serve"))()
	c := &client{box: b}
	b.Eventually("serve", func() bool {
		c.conn, _ = net.Dial("unix", status.Endpoint)
		return c.conn != nil
	})
	c.answers = bufio.NewReaderSize(c.conn, 1<<20)
	c.call("initialize", "{}")
	return c
}

func (c *client) call(method, params string) {
	fmt.Fprintf(c.conn, `{"id":1,"method":%q,"params":%s}`+"\n", method, params)
	answer, err := c.answers.ReadBytes('\n')
	c.box.Check(err)
	if bytes.HasPrefix(answer, []byte(`{"jsonrpc":"2.0","id":1,"error"`)) {
		c.box.T.Fatalf("%s %s: %s", method, params, answer)
	}
}

// invocation is a verb with its parameters: "name=value" for each, and "name:value" for an argument.
type invocation struct {
	verb   string
	params []string
	// before, if set, restores what the verb uses up.
	before func()
	// skipped counts the surfaces, from the last, that refuse a result of this size.
	skipped int
	// lua, if set, is its Lua form, for a verb that is not a function of the module.
	lua string
}

func (i invocation) inLua(form string) invocation {
	i.lua = form
	return i
}

func (i invocation) onConsole() invocation {
	i.skipped = 2
	return i
}

func call(verb string, params ...string) invocation { return invocation{verb: verb, params: params} }

func (i invocation) after(before func()) invocation {
	i.before = before
	return i
}

// forms writes the invocation for each surface.
func (i invocation) forms() (words []string, lua, json string) {
	words = strings.Fields(i.verb)
	var fields []string
	named := map[string]jsonx.Raw{}
	for _, param := range i.params {
		at := strings.IndexAny(param, "=:")
		name := param[:at]
		value := param[at+1:]
		if param[at] == ':' {
			words = append(words, value)
		} else {
			words = append(words, "--"+strings.ReplaceAll(name, "_", "-")+"="+value)
		}
		if !jsonx.Valid([]byte(value)) {
			value = strconv.Quote(value)
		}
		fields = append(fields, name+" = "+value)
		named[name] = jsonx.Raw(value)
	}
	encoded, _ := jsonx.Marshal(named)
	function := strings.NewReplacer(" ", "_", "-", "_").Replace(i.verb)
	return words, fmt.Sprintf(`require("meltemi").%s{%s}`, function, strings.Join(fields, ", ")), string(encoded)
}

var surfaces = []string{"Command line", "Shell", "Lua", "Socket"}

// times measures the invocation on the first n surfaces. All but the socket are whole processes.
func (i invocation) times(b *harness.Box, socket *client, runs, n int) (medians []time.Duration) {
	words, lua, json := i.forms()
	b.Write("../call.lua", cmp.Or(i.lua, lua))
	for _, measure := range []func() time.Duration{
		process(b, "", "meltemi", words...),
		process(b, "'"+strings.Join(words, "' '")+"'\n", "meltemi", "shell"),
		process(b, "", "meltemi", "run", "../call.lua"),
		func() time.Duration { return timed(func() { socket.call(i.verb, json) }) },
	}[:n] {
		medians = append(medians, median(runs, func() time.Duration {
			if i.before != nil {
				settle(b)
				i.before()
			}
			settle(b)
			return measure()
		}))
	}
	return medians
}
