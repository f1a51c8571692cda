package scripting

import (
	"reflect"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// compile is the only way that source becomes code, so that every chunk gets repairAssignments.
func compile(L *lua.LState, source, name string) (*lua.LFunction, error) {
	if strings.HasPrefix(source, "#") {
		source = "--" + source // a #! line
	}
	chunk, err := parse.Parse(strings.NewReader(source), name)
	if err != nil {
		return nil, err
	}
	repairAssignments(reflect.ValueOf(chunk))
	proto, err := lua.Compile(chunk, name)
	if err != nil {
		return nil, err
	}
	return L.NewFunctionFromProto(proto), nil
}

// repairAssignments rewrites every multiple assignment under node. gopher-lua stores each value as
// soon as it has it, so that `a, b = b, a` gives both the same.
func repairAssignments(node reflect.Value) {
	switch node.Kind() {
	case reflect.Interface, reflect.Pointer:
		repairAssignments(node.Elem())
	case reflect.Struct:
		for field, value := range node.Fields() {
			if field.IsExported() {
				repairAssignments(value)
			}
		}
	case reflect.Slice:
		for i := range node.Len() {
			repairAssignments(node.Index(i))
			if assign, ok := node.Index(i).Interface().(*ast.AssignStmt); ok && (len(assign.Lhs) > 1 || len(assign.Rhs) > 1) {
				node.Index(i).Set(reflect.ValueOf(throughTemporaries(assign)))
			}
		}
	}
}

// throughTemporaries evaluates tables, keys and values into locals first, and then assigns one at a time.
func throughTemporaries(assign *ast.AssignStmt) ast.Stmt {
	block := at(assign, &ast.DoBlockStmt{})
	count := 0
	declare := func(n int, values ...ast.Expr) (names []ast.Expr) {
		local := at(assign, &ast.LocalAssignStmt{Exprs: values})
		for range n {
			count++
			name := "(assign " + strconv.Itoa(count) + ")" // which no source can spell
			local.Names, names = append(local.Names, name), append(names, at(assign, &ast.IdentExpr{Value: name}))
		}
		block.Stmts = append(block.Stmts, local)
		return names
	}
	for _, target := range assign.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			field.Object, field.Key = declare(1, field.Object)[0], declare(1, field.Key)[0]
		}
	}
	for i, value := range declare(len(assign.Lhs), assign.Rhs...) {
		block.Stmts = append(block.Stmts, at(assign, &ast.AssignStmt{Lhs: []ast.Expr{assign.Lhs[i]}, Rhs: []ast.Expr{value}}))
	}
	return block
}

func at[N ast.PositionHolder](origin ast.PositionHolder, node N) N {
	node.SetLine(origin.Line())
	node.SetLastLine(origin.LastLine())
	return node
}
