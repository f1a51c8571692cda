package vm

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// maxSyntaxDepth bounds the nesting of source code, which the compiler follows by recursion.
const maxSyntaxDepth = 5000

// Compile makes a function of source.
func Compile(L *lua.LState, source, name string) (*lua.LFunction, error) {
	proto, err := CompileProto(source, name)
	if err != nil {
		return nil, err
	}
	return L.NewFunctionFromProto(proto), nil
}

// CompileProto is the only way that source becomes code, so that every chunk gets repaired.
func CompileProto(source, name string) (proto *lua.FunctionProto, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			proto = nil
			err = fmt.Errorf("%s cannot be compiled: %v", name, cause)
		}
	}()
	if strings.HasPrefix(source, "#") {
		source = "--" + source // a #! line
	}
	chunk, err := parse.Parse(strings.NewReader(source), name)
	if err == nil {
		repair(reflect.ValueOf(chunk), 0)
		proto, err = lua.Compile(chunk, name)
	}
	return proto, withPosition(err, source, name)
}

// withPosition words a compiler's error as Lua does, "file:line: message".
func withPosition(err error, source, name string) error {
	var syntax *parse.Error
	var semantic *lua.CompileError
	switch {
	case errors.As(err, &syntax) && syntax.Pos.Line == parse.EOF:
		return fmt.Errorf("%s:%d: %s at the end of the text",
			name, strings.Count(strings.TrimRight(source, "\n"), "\n")+1, syntax.Message)
	case errors.As(err, &syntax):
		return fmt.Errorf("%s:%d: %s near '%.40s'", name, syntax.Pos.Line, syntax.Message, syntax.Token)
	case errors.As(err, &semantic):
		return fmt.Errorf("%s:%d: %s", name, semantic.Line, semantic.Message)
	}
	return err
}

// repair rewrites the multiple assignments under node.
func repair(node reflect.Value, depth int) {
	if depth > maxSyntaxDepth {
		panic("it is nested too deeply")
	}
	switch node.Kind() {
	case reflect.Pointer:
		repair(node.Elem(), depth)
	case reflect.Struct:
		for i := range node.NumField() {
			// An embedded struct holds only the position.
			if field := node.Field(i); field.CanSet() && field.Kind() != reflect.Struct {
				repair(field, depth+1)
			}
		}
	case reflect.Slice:
		for i := range node.Len() {
			repair(node.Index(i), depth)
		}
	case reflect.Interface:
		repair(node.Elem(), depth)
		if assign, ok := node.Interface().(*ast.AssignStmt); ok && (len(assign.Lhs) > 1 || len(assign.Rhs) > 1) {
			node.Set(reflect.ValueOf(throughTemporaries(assign)))
		}
	}
}

// throughTemporaries evaluates tables, keys and values into locals first, and then assigns one at a
// time. gopher-lua stores each value as soon as it has it, so that `a, b = b, a` gives both the same.
func throughTemporaries(assign *ast.AssignStmt) ast.Stmt {
	block := at(assign, &ast.DoBlockStmt{})
	count := 0
	declare := func(n int, values ...ast.Expr) (names []ast.Expr) {
		local := at(assign, &ast.LocalAssignStmt{Exprs: values})
		for range n {
			count++
			name := "(assign " + strconv.Itoa(count) + ")" // which no source can spell
			local.Names = append(local.Names, name)
			names = append(names, at(assign, &ast.IdentExpr{Value: name}))
		}
		block.Stmts = append(block.Stmts, local)
		return names
	}
	for _, target := range assign.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			field.Object = declare(1, field.Object)[0]
			if !isLiteral(field.Key) {
				field.Key = declare(1, field.Key)[0]
			}
		}
	}
	for i, value := range declare(len(assign.Lhs), assign.Rhs...) {
		block.Stmts = append(block.Stmts,
			at(assign, &ast.AssignStmt{Lhs: []ast.Expr{assign.Lhs[i]}, Rhs: []ast.Expr{value}}))
	}
	return block
}

func isLiteral(expr ast.Expr) bool {
	_, text := expr.(*ast.StringExpr)
	return text
}

func at[N ast.PositionHolder](source ast.PositionHolder, node N) N {
	node.SetLine(source.Line())
	node.SetLastLine(source.LastLine())
	return node
}
