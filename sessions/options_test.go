package sessions

import (
	"reflect"
	"slices"
	"testing"

	"meltemi/internal/jsonx"
)

func announced(messages ...string) *optionSet {
	o := &optionSet{governs: true}
	for _, message := range messages {
		o.announce(jsonx.Raw(message))
	}
	return o
}

func TestOptionsThatBearOnTheGateAreLocked(t *testing.T) {
	for option, locked := range map[string]bool{
		`"id":"autonomy_level","category":"mode"`:                                 true,
		`"id":"allow_all","category":"permissions"`:                               true,
		`"id":"auto_approve","type":"boolean"`:                                    true,
		`"id":"Mode"`:                                                             true,
		`"id":"autoAcceptEdits","type":"boolean"`:                                 true,
		`"id":"brave","type":"boolean","description":"Run tools without asking"`:  true,
		`"id":"style","options":[{"value":"careful"},{"value":"yolo"}]`:           true,
		`"id":"fast_mode","type":"boolean","description":"Allows faster answers"`: false,
		`"id":"provider","category":"_provider","options":[{"value":"openai"}]`:   false,
		`"id":"task_length"`:                                                      false,
		`"id":"mode","category":"model","options":[{"value":"sandbox-1"}]`:        false,
	} {
		if got := announced(`{"configOptions":[{` + option + `}]}`).all[0].Locked; got != locked {
			t.Errorf("%s: locked is %t", option, got)
		}
	}
}

func TestALegacyListIsTheModelOnlyWhenNoOptionIs(t *testing.T) {
	const legacy = `{"models":{"currentModelId":"old","availableModels":[{"modelId":"old"}]}}`
	o := announced(legacy, `{"configOptions":[{"id":"model","currentValue":"x"}]}`)
	if o.model() != "old" || !slices.Equal(o.all.ids(), []string{"model", "models"}) {
		t.Errorf("got %+v", o.all)
	}
	grouped := `{"configOptions":[{"id":"m","category":"model","currentValue":"b","options":[{"group":"g",` +
		`"options":[{"value":"a"},{"value":"b"}]}]}]}`
	if o := announced(legacy, grouped, `{"currentModeId":"plan"}`); o.model() != "b" || len(o.all) != 1 ||
		!slices.Equal(o.all[0].Words(), []string{"a", "b"}) {
		t.Errorf("got %+v", o.all)
	}
}

func TestSignInDialects(t *testing.T) {
	for said, want := range map[string]SignIn{
		`"type":"terminal","args":["--login"],"env":{"A":"b"}`: {
			Type:     SignInTerminal,
			Args:     []string{"--login"},
			Appended: true,
			Env:      []string{"A=b"},
		},
		`"_meta":{"terminal-auth":{"command":"cli","args":["auth","login"]}}`: {
			Type:    SignInTerminal,
			Program: "cli",
			Args:    []string{"auth", "login"},
		},
		`"_meta":{"type":"terminal","args":["--auth-type=openai"]}`: {
			Type: SignInTerminal,
			Args: []string{"--auth-type=openai"},
		},
		`"type":"terminal","_meta":{"terminal-auth":{"command":"cli"}},"args":7`: {
			Type:    SignInTerminal,
			Program: "cli",
		},
		`"type":"passkey","args":["x"]`:  {Type: SignInAgent},
		`"_meta":{"terminal-auth":true}`: {Type: SignInAgent},
	} {
		want.ID = "m"
		want.Name = "m"
		if got := readSignIn(jsonx.Raw(`{"id":"m",` + said + `}`)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", said, got)
		}
	}
}

func FuzzAnnouncements(f *testing.F) {
	f.Add(`{"configOptions":[{"id":"m","category":"mode","currentValue":"a","options":[{"value":"a"}]}],`+
		`"modes":{"currentModeId":"a"}}`,
		`{"models":{"currentModelId":"a","availableModels":[{"modelId":"a"}]}}`)
	f.Add(`{"configOptions":[7,{"id":"t","type":"boolean","currentValue":true,"options":{"options":[]}}]}`,
		`{"id":"x","_meta":{"terminal-auth":{"env":[1]}}}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		o := announced(first, second)
		for _, option := range o.all {
			if option.ID == "" || (option.Category == categoryMode && !option.Locked) {
				t.Errorf("got %+v", option)
			}
		}
		method := readSignIn(jsonx.Raw(second))
		if method.Type == SignInAgent && (method.Args != nil || method.Program != "") {
			t.Errorf("got %+v", method)
		}
	})
}
