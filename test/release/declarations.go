package main

import (
	"fmt"
	"go/constant"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// declarations returns the exported API of a package as Go source without function bodies.
// Unlike apidiff's own export data, that can be read in a review.
//
// An alias of a type in one of our internal packages is written as that type's definition. Users see
// no difference when a type moves there, but apidiff would call it a change.
func declarations(pkg *types.Package) string {
	p := &printer{pkg: pkg, imports: map[string]string{}, localNames: map[*types.TypeName]string{}}
	var exported []types.Object
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		exported = append(exported, object)
		if moved := movedType(object); moved != nil {
			p.localNames[moved.Obj()] = name
		}
	}
	for _, object := range exported {
		p.declare(object)
	}

	header := "package " + pkg.Name() + "\n\n"
	for _, name := range slices.Sorted(maps.Keys(p.imports)) {
		// Naming a moved type registers its package, which is then not needed.
		if regexp.MustCompile(`\b` + name + `\.[A-Z]`).MatchString(p.body.String()) {
			header += fmt.Sprintf("import %s %q\n", name, p.imports[name])
		}
	}
	return header + "\n" + p.body.String()
}

// movedType returns the type in an internal package of ours that the object is an alias of, or nil.
func movedType(object types.Object) *types.Named {
	name, isType := object.(*types.TypeName)
	if !isType || !name.IsAlias() {
		return nil
	}
	target, ok := types.Unalias(name.Type()).(*types.Named)
	if !ok || target.Obj().Pkg() == nil {
		return nil
	}
	if home := target.Obj().Pkg().Path(); strings.HasPrefix(home, module) && isInternal(home) {
		return target
	}
	return nil
}

type printer struct {
	pkg  *types.Package
	body strings.Builder
	// imports maps the name under which a package is imported to its path.
	imports map[string]string
	// localNames maps each moved type to the name of its alias.
	localNames map[*types.TypeName]string
}

func (p *printer) printf(format string, args ...any) { fmt.Fprintf(&p.body, format, args...) }

func (p *printer) declare(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		typeName, value := " "+p.typeText(object.Type()), object.Val().ExactString()
		if strings.HasPrefix(typeName, " untyped") {
			typeName = ""
		}
		if object.Val().Kind() == constant.Float {
			value = "1.0 * " + value // The exact value is an integer or a fraction.
		}
		p.printf("const %s%s = %s\n", object.Name(), typeName, value)
	case *types.Var:
		p.printf("var %s %s\n", object.Name(), p.typeText(object.Type()))
	case *types.Func:
		p.printf("func %s%s\n", object.Name(), p.signatureText(object))
	case *types.TypeName:
		if object.IsAlias() && movedType(object) == nil {
			p.printf("type %s = %s\n", object.Name(), p.typeText(types.Unalias(object.Type())))
		} else {
			p.declareType(object.Name(), types.Unalias(object.Type()))
		}
	}
}

func (p *printer) declareType(name string, t types.Type) {
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		p.printf("type %s interface {\n", name)
		for method := range underlying.Methods() {
			p.printf("\t%s%s\n", method.Name(), p.signatureText(method))
		}
		p.printf("}\n")
		return
	case *types.Struct:
		p.printf("type %s struct {\n", name)
		p.declareFields(underlying)
		p.printf("}\n")
	default:
		p.printf("type %s %s\n", name, p.typeText(underlying))
	}

	valueMethods := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		method, receiver := selection.Obj(), "*"+name
		if valueMethods.Lookup(method.Pkg(), method.Name()) != nil {
			receiver = name
		}
		if method.Exported() {
			p.printf("func (%s) %s%s\n", receiver, method.Name(), p.signatureText(method))
		}
	}
}

// declareFields leaves out unexported fields, but keeps what users can tell of them: the fields
// that they promote, and whether they keep the struct from being compared.
func (p *printer) declareFields(s *types.Struct) {
	incomparable := false
	for i := range s.NumFields() {
		field, tag := s.Field(i), ""
		if s.Tag(i) != "" {
			tag = " `" + s.Tag(i) + "`"
		}
		switch {
		case field.Exported() && field.Embedded():
			p.printf("\t%s%s\n", p.typeText(field.Type()), tag)
		case field.Exported():
			p.printf("\t%s %s%s\n", field.Name(), p.typeText(field.Type()), tag)
		default:
			incomparable = incomparable || !types.Comparable(field.Type())
			if inner := structOf(field.Type()); field.Embedded() && inner != nil {
				p.declareFields(inner)
			}
		}
	}
	if incomparable {
		p.printf("\t_ [0]func() // It cannot be compared.\n")
	}
}

// structOf returns the struct that t is or points to, or nil.
func structOf(t types.Type) *types.Struct {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	s, _ := t.Underlying().(*types.Struct)
	return s
}

func (p *printer) signatureText(function types.Object) string {
	return strings.TrimPrefix(p.typeText(function.Type()), "func")
}

func (p *printer) typeText(t types.Type) string {
	text := types.TypeString(t, p.importName)
	for moved, local := range p.localNames {
		text = regexp.MustCompile(`\b`+p.importName(moved.Pkg())+`\.`+moved.Name()+`\b`).ReplaceAllString(text, local)
	}
	return text
}

// importName tells apart packages of one name, such as v1, by the folder above them.
func (p *printer) importName(pkg *types.Package) string {
	if pkg == p.pkg {
		return ""
	}
	name := pkg.Name()
	if taken := p.imports[name]; name == p.pkg.Name() || taken != "" && taken != pkg.Path() {
		name = strings.NewReplacer("-", "", ".", "").Replace(path.Base(path.Dir(pkg.Path()))) + name
	}
	p.imports[name] = pkg.Path()
	return name
}
