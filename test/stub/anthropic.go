package stub

import "github.com/tidwall/gjson"

func readAnthropic(body gjson.Result) (c conversation) {
	for _, message := range body.Get(`messages.#(role=="user")#.content`).Array() {
		c.results += len(message.Get(`#(type=="tool_result")#`).Array())
		c.hear(message)
	}
	for _, tool := range body.Get("tools").Array() {
		c.offer(tool.Get("name").Str, tool.Get("input_schema"))
	}
	return c
}

func writeAnthropic(r *reply) {
	message := object{
		"id": newID("msg"), "type": "message", "role": "assistant", "model": r.model, "content": []object{},
		"usage": object{"input_tokens": 100, "output_tokens": 1},
	}
	if !r.stream { // only side requests are
		message["content"] = []object{{"type": "text", "text": "ok"}}
		message["stop_reason"] = "end_turn"
		r.whole(message)
		return
	}
	r.event(object{"type": "message_start", "message": message})
	for i, s := range r.steps {
		start := func(block object) {
			r.event(object{"type": "content_block_start", "index": i, "content_block": block})
		}
		delta := func(kind, field, value string) {
			r.event(object{"type": "content_block_delta", "index": i, "delta": object{"type": kind, field: value}})
		}
		switch s.verb {
		case "call":
			start(object{"type": "tool_use", "id": newID("toolu"), "name": s.tool, "input": object{}})
			delta("input_json_delta", "partial_json", s.text)
		case "think":
			start(object{"type": "thinking", "thinking": "", "signature": ""})
			delta("thinking_delta", "thinking", s.text)
			delta("signature_delta", "signature", "c3R1Yg==")
		default:
			start(object{"type": "text", "text": ""})
			r.pieces(s, func(piece string) { delta("text_delta", "text", piece) })
		}
		r.event(object{"type": "content_block_stop", "index": i})
	}
	reason := "end_turn"
	if r.endsInCall() {
		reason = "tool_use"
	}
	r.event(object{
		"type":  "message_delta",
		"delta": object{"stop_reason": reason},
		"usage": object{"output_tokens": 20},
	})
	r.event(object{"type": "message_stop"})
}
