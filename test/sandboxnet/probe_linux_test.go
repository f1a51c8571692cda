package sandboxnet

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
)

// probe is the program that sessions run. An address is HOST:PORT, with no scheme, so the policy sees no host in it.
//
//	get ADDRESS...      fetch each, as a program that honours the proxy variables does
//	forced ADDRESS...   fetch each through the proxy, even from loopback
//	plain ADDRESS...    fetch each, as a program that ignores them does
//	tunnel ADDRESS...   fetch each through CONNECT
//	many N ADDRESS      fetch N times at once
//	serve ADDRESS TEXT  answer every request with TEXT; a third word is a file to make once it listens
//	obey PROMPT         be a level 3 agent
//	agent               be an ACP agent
//
// It prints each answer as "STATUS BODY", and fails unless all are 200.
func probe(verb string, args []string) (status int) {
	switch verb {
	case "serve":
		fmt.Println(serveText(args[0], args[1], args[2:]))
		return 1
	case "obey":
		fmt.Println(obey(args[0]))
		return 0
	case "agent":
		actAsAgent()
		return 0
	case "many":
		count, _ := strconv.Atoi(args[0])
		args = strings.Fields(strings.Repeat(args[1]+" ", count))
	}
	client := clientFor(verb)
	answers := make([]string, len(args))
	var fetching sync.WaitGroup
	for i, address := range args {
		fetching.Go(func() { answers[i] = fetch(client, "http://"+address) })
		if verb != "many" {
			fetching.Wait()
		}
	}
	fetching.Wait()
	for _, answer := range answers {
		fmt.Println(answer)
		if !strings.HasPrefix(answer, "200 ") {
			status = 1
		}
	}
	return status
}

func serveText(address, text string, signs []string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	for _, path := range signs {
		_ = os.WriteFile(path, nil, 0o600)
	}
	return http.Serve(listener, saying(text))
}

func clientFor(verb string) *http.Client {
	via, _ := url.Parse(os.Getenv("HTTP_PROXY"))
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	switch verb {
	case "forced":
		transport.Proxy = http.ProxyURL(via)
	case "plain":
		transport.Proxy = nil
	case "tunnel":
		transport = &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			return dialThrough(via.Host, address)
		}}
	}
	return &http.Client{Transport: transport}
}

func dialThrough(via, address string) (net.Conn, error) {
	conn, err := net.Dial("tcp", via)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\n\r\n", address)
	head := make([]byte, 4<<10)
	size, _ := conn.Read(head)
	if status, _, _ := strings.Cut(string(head[:size]), "\r\n"); !strings.Contains(status, " 200 ") {
		return nil, fmt.Errorf("%s", status)
	}
	return conn, nil
}

func fetch(client *http.Client, address string) string {
	response, err := client.Get(address)
	if err != nil {
		return "failed: " + err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return strconv.Itoa(response.StatusCode) + " " + strings.TrimSpace(string(body))
}

func saying(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

// obey follows a prompt's first line: "self ADDRESS..." fetches each, and "child ADDRESS..." has a command do so.
func obey(prompt string) (said string) {
	line, _, _ := strings.Cut(prompt, "\n")
	words := strings.Fields(line)
	if words[0] == "child" {
		printed, _ := exec.Command("probe", append([]string{"get"}, words[1:]...)...).Output()
		return string(printed)
	}
	for _, address := range words[1:] {
		said += fetch(clientFor("get"), "http://"+address) + "\n"
	}
	return said
}

func actAsAgent() {
	results := map[string]string{
		"initialize":     `{"protocolVersion":1,"agentCapabilities":{},"authMethods":[]}`,
		"session/new":    `{"sessionId":"s"}`,
		"session/prompt": `{"stopReason":"end_turn"}`,
	}
	for input := json.NewDecoder(os.Stdin); ; {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ Prompt []struct{ Text string } }
		}
		if input.Decode(&request) != nil {
			return
		}
		if prompt := request.Params.Prompt; len(prompt) > 0 {
			fmt.Printf(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":`+
				`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%q}}}}`+"\n",
				obey(prompt[0].Text))
		}
		if result, known := results[request.Method]; known {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result)
		}
	}
}
