package stub

import (
	"encoding/json"

	"github.com/tidwall/gjson"
)

func readGemini(body gjson.Result) (c conversation) {
	for _, parts := range body.Get(`contents.#(role=="user")#.parts`).Array() {
		c.results += len(parts.Get("#.functionResponse").Array())
		c.hear(parts)
	}
	for _, tool := range body.Get("tools.#.functionDeclarations|@flatten").Array() {
		c.offer(tool.Get("name").Str, tool.Get("[parametersJsonSchema,parameters]|0"))
	}
	if schema := body.Get("generationConfig.[responseJsonSchema,responseSchema]|0"); schema.Exists() {
		encoded, _ := json.Marshal(filler(schema))
		c.aside = string(encoded)
	}
	return c
}

func writeGemini(r *reply) {
	candidate := func(parts ...object) object {
		return object{"index": 0, "content": object{"role": "model", "parts": parts}}
	}
	last := object{"text": ""}
	for _, s := range r.steps {
		switch {
		case s.verb == "call":
			last = object{"functionCall": object{"name": s.tool, "args": json.RawMessage(s.text)}}
		case !r.stream:
			last = object{"text": s.text}
		default:
			r.pieces(s, func(piece string) {
				r.event(object{
					"modelVersion": r.model,
					"candidates":   []object{candidate(object{"text": piece, "thought": s.verb == "think"})},
				})
			})
		}
	}
	final := candidate(last)
	final["finishReason"] = "STOP"
	answer := object{
		"modelVersion": r.model, "candidates": []object{final},
		"usageMetadata": object{"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120},
	}
	if r.stream {
		r.event(answer)
	} else {
		r.whole(answer)
	}
}
