package main

import (
	"context"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
)

const module = "github.com/bindery-kcp/bindery/"

// comparableTypes are the structs of package runtime that may be compared with ==. Any other may get a list.
var comparableTypes = []string{"Tenant", "Target", "WaitingError", "StalledError", "RetryError"}

// goFacts returns a line for each thing that a program can rely on in the public ones of some packages.
func goFacts(ctx context.Context, patterns ...string) (facts []string, _ error) {
	list := exec.CommandContext(ctx, "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, patterns...)...)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.Contains(path, "/internal/") {
			continue
		}
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(file) }).Import(path)
		if err != nil {
			return nil, err
		}
		facts = append(facts, packageFacts(pkg)...)
	}
	return facts, nil
}

type describer struct {
	pkg   *types.Package
	facts []string
}

func packageFacts(pkg *types.Package) []string {
	d := &describer{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch obj := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			d.add("const %s %s = %s", name, d.text(obj.Type()), obj.Val().ExactString())
		case *types.Var:
			d.add("var %s %s", name, d.text(obj.Type()))
		case *types.Func:
			d.add("func %s%s%s", name, d.parameters(obj.Signature().TypeParams()), strings.TrimPrefix(d.text(obj.Type()), "func"))
		case *types.TypeName:
			d.addType(obj)
		}
	}
	return d.facts
}

func (d *describer) add(format string, args ...any) {
	d.facts = append(d.facts, strings.TrimPrefix(d.pkg.Path(), module)+": "+fmt.Sprintf(format, args...))
}

func (d *describer) addType(obj *types.TypeName) {
	named, ok := obj.Type().(*types.Named)
	if !ok {
		d.add("type %s = %s", obj.Name(), d.text(types.Unalias(obj.Type())))
		return
	}
	name := obj.Name() + d.parameters(named.TypeParams())
	methods, isInterface := named.Underlying().(*types.Interface)
	if fields, ok := named.Underlying().(*types.Struct); ok {
		if d.add("type %s struct", name); types.Comparable(named) && slices.Contains(comparableTypes, obj.Name()) && d.pkg.Name() == "runtime" {
			d.add("type %s is comparable", obj.Name())
		}
		d.addFields(obj.Name(), fields)
	} else if isInterface && strings.HasPrefix(name, "GatewayService") {
		for method := range methods.Methods() {
			d.add("method (%s) %s%s", name, method.Name(), strings.TrimPrefix(d.text(method.Type()), "func"))
		}
	} else {
		// Any other interface is one fact, since a new method breaks those who implement it.
		d.add("type %s %s", name, d.text(named.Underlying()))
	}
	for method := range named.Methods() {
		if method.Exported() && !strings.HasPrefix(method.Name(), "DeepCopy") {
			d.add("method (%s) %s%s", d.text(method.Signature().Recv().Type()), method.Name(), strings.TrimPrefix(d.text(method.Type()), "func"))
		}
	}
}

func (d *describer) addFields(owner string, fields *types.Struct) {
	for i := range fields.NumFields() {
		if field := fields.Field(i); field.Exported() {
			d.add("field %s.%s %s%s", owner, field.Name(), map[bool]string{true: "embedded "}[field.Embedded()], d.text(field.Type()))
			// The keys of API types are in their schemas.
			if key, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ","); key != "" && !strings.HasPrefix(d.pkg.Path(), module+"api/") {
				d.add("field %s.%s has the key %s", owner, field.Name(), key)
			}
		}
	}
}

func (d *describer) parameters(list *types.TypeParamList) string {
	var parts []string
	for p := range list.TypeParams() {
		parts = append(parts, p.Obj().Name()+" "+d.text(p.Constraint()))
	}
	if len(parts) == 0 {
		return ""
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func (d *describer) text(t types.Type) string {
	return strings.ReplaceAll(types.TypeString(unnamed(t), types.RelativeTo(d.pkg)), module, "")
}

// unnamed drops the names of a function's parameters, which may change.
func unnamed(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	bare := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, bare(signature.Params()), bare(signature.Results()), signature.Variadic())
}
