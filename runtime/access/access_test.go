package access

import (
	"reflect"
	"testing"

	"meltemi/internal/scope"
)

func TestAScopeWithoutALabelBelongsToTheSessionAroundIt(t *testing.T) {
	adapter := scope.Scope{Owner: 7}
	child := scope.Scope{Owner: 8, Label: "child"}
	parent := scope.Scope{Owner: 9, Label: "parent"}
	for name, c := range map[string]struct {
		scopes []scope.Scope
		want   Principal
	}{
		"none":              {},
		"alone":             {[]scope.Scope{adapter}, Principal{Owners: []int{7}}},
		"inside a session":  {[]scope.Scope{adapter, child}, Principal{Sessions: []string{"child"}}},
		"between sessions":  {[]scope.Scope{child, adapter, parent}, Principal{Sessions: []string{"child", "parent"}}},
		"outside a session": {[]scope.Scope{child, adapter}, Principal{Sessions: []string{"child"}, Owners: []int{7}}},
		"an ancestor gone":  {[]scope.Scope{child, {}}, Principal{Sessions: []string{"child"}, Owners: []int{0}}},
	} {
		if got := ofScopes(c.scopes); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
