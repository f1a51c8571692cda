package stub

import (
	"io"
	"maps"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

func readResponses(body gjson.Result) (c conversation) {
	c.codex = true // whose real tools hide behind a JavaScript one, but can be called directly
	for _, item := range body.Get("input").Array() {
		if strings.HasSuffix(item.Get("type").Str, "_output") {
			c.results++
		} else if item.Get("role").Str == "user" || item.Get("type").Str == "agent_message" {
			c.hear(item.Get("content"))
		}
	}
	return c
}

func writeResponses(r *reply) {
	id := newID("resp")
	r.event(object{"type": "response.created", "response": object{"id": id}})
	for _, s := range r.steps {
		item := object{"id": newID("item")}
		switch s.verb {
		case "call":
			maps.Copy(item, object{
				"type":      "function_call",
				"call_id":   newID("call"),
				"name":      s.tool,
				"arguments": s.text,
			})
			if namespace, name, nested := strings.Cut(s.tool, "."); nested {
				item["namespace"] = namespace
				item["name"] = name
			}
			if freeform := gjson.Parse(s.text); freeform.Type == gjson.String {
				item["type"] = "custom_tool_call"
				item["input"] = freeform.Str
				delete(item, "arguments")
			}
		case "think":
			item["type"] = "reasoning"
			item["summary"] = []object{}
			r.event(object{"type": "response.output_item.added", "item": item})
			r.event(object{
				"type":          "response.reasoning_summary_text.delta",
				"item_id":       item["id"],
				"summary_index": 0,
				"delta":         s.text,
			})
			item["summary"] = []object{{"type": "summary_text", "text": s.text}}
		default:
			maps.Copy(item, object{"type": "message", "role": "assistant", "content": []object{}})
			r.event(object{"type": "response.output_item.added", "item": item})
			text := r.pieces(s, func(piece string) {
				r.event(object{"type": "response.output_text.delta", "item_id": item["id"], "delta": piece})
			})
			item["content"] = []object{{"type": "output_text", "text": text}}
		}
		r.event(object{"type": "response.output_item.done", "item": item})
	}
	r.event(object{
		"type":     "response.completed",
		"response": object{"id": id, "usage": object{"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}},
	})
}

func readChat(body gjson.Result) (c conversation) {
	for _, message := range body.Get("messages").Array() {
		switch message.Get("role").Str {
		case "tool":
			c.results++
		case "user":
			c.hear(message.Get("content"))
		}
	}
	for _, tool := range body.Get("tools.#.function").Array() {
		c.offer(tool.Get("name").Str, tool.Get("parameters"))
	}
	return c
}

func writeChat(r *reply) {
	id := newID("chatcmpl")
	whole := object{"role": "assistant"}
	text := ""
	envelope := func(kind string, choice object) object {
		choice["index"] = 0
		return object{
			"id":      id,
			"object":  kind,
			"created": time.Now().Unix(),
			"model":   r.model,
			"choices": []object{choice},
		}
	}
	delta := func(field string, value any) {
		whole[field] = value
		if r.stream {
			r.event(envelope("chat.completion.chunk", object{"delta": object{"role": "assistant", field: value}}))
		}
	}
	reason := "stop"
	for _, s := range r.steps {
		switch s.verb {
		case "call":
			reason = "tool_calls"
			delta("tool_calls", []object{
				{
					"index":    0,
					"id":       newID("call"),
					"type":     "function",
					"function": object{"name": s.tool, "arguments": s.text},
				},
			})
		case "think":
			delta("reasoning_content", s.text)
		default:
			text += r.pieces(s, func(piece string) { delta("content", piece) })
		}
	}
	whole["content"] = text
	last := envelope("chat.completion", object{"message": whole, "finish_reason": reason})
	if r.stream {
		last = envelope("chat.completion.chunk", object{"delta": object{}, "finish_reason": reason})
	}
	last["usage"] = (object{"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120})
	if !r.stream {
		r.whole(last)
		return
	}
	r.event(last)
	_, _ = io.WriteString(r.w, "data: [DONE]\n\n")
}
