package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// valueType describes what a key may hold.
type valueType struct {
	// name is how the page names the type.
	name string
	// accepts holds the types of JSON Schema that the value may have.
	accepts []string
	choices []string
	// keys are those of an object. item is the type of a list's items, and entry that of a map's values.
	keys        []key
	item, entry *valueType
}

// key describes one key of an object.
type key struct {
	name, description        string
	required                 bool
	defaultValue, right, see string
	valueType                valueType
}

// basicTypes allows what the controller does: any value may be in quotes, and YAML makes a number of a name such as 1.
var basicTypes = map[string]valueType{
	"string":          {name: "text", accepts: []string{"string", "number"}},
	"int32":           {name: "number", accepts: []string{"string", "number"}},
	"bool":            {name: "boolean", accepts: []string{"boolean", "string"}},
	"metav1.Duration": {name: "time, such as `3m`", accepts: []string{"string"}},
	"map[string]string": {
		name: "keys and values", accepts: []string{"object"},
		entry: &valueType{accepts: []string{"string", "number", "boolean"}},
	},
}

// declarations holds the types of a package, and the values of its constants under the name of their type.
type declarations struct {
	types     map[string]*ast.TypeSpec
	constants map[string][]string
}

// readProviderSpec parses the source instead of using reflection, which sees neither comments nor constants.
func readProviderSpec(repository fs.FS) (valueType, error) {
	paths, err := fs.Glob(repository, typesDir+"/*.go")
	if err != nil {
		return valueType{}, err
	}
	d := declarations{types: map[string]*ast.TypeSpec{}, constants: map[string][]string{}}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		source, err := fs.ReadFile(repository, path)
		if err != nil {
			return valueType{}, err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return valueType{}, err
		}
		d.add(file)
	}
	return d.describe(ast.NewIdent("ProviderSpec"))
}

func (d declarations) add(file *ast.File) {
	for _, declaration := range file.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				spec.Doc = cmp.Or(spec.Doc, group.Doc)
				d.types[spec.Name.Name] = spec
			case *ast.ValueSpec:
				if group.Tok != token.CONST || spec.Type == nil {
					continue
				}
				typeName := types.ExprString(spec.Type)
				for _, value := range spec.Values {
					if text, err := strconv.Unquote(types.ExprString(value)); err == nil {
						d.constants[typeName] = append(d.constants[typeName], text)
					}
				}
			}
		}
	}
}

// describe turns a Go type into what a key of that type may hold.
func (d declarations) describe(goType ast.Expr) (valueType, error) {
	switch goType := goType.(type) {
	case *ast.StarExpr:
		return d.describe(goType.X)
	case *ast.ArrayType:
		item, err := d.describe(goType.Elt)
		return valueType{name: "list", accepts: []string{"array"}, item: &item}, err
	case *ast.StructType:
		keys, err := d.keysOf(goType)
		return valueType{name: "object", accepts: []string{"object"}, keys: keys}, err
	}

	name := types.ExprString(goType)
	if basic, ok := basicTypes[name]; ok {
		return basic, nil
	}
	declared, ok := d.types[name]
	if !ok {
		return valueType{}, fmt.Errorf("the type %s is unknown; use another, or add it to basicTypes in hack/classgen", name)
	}
	described, err := d.describe(declared.Type)
	if err != nil {
		return valueType{}, err
	}
	if described.choices = d.constants[name]; described.choices != nil {
		described.name = "`" + strings.Join(described.choices, "`, `") + "`"
	}
	doc, err := parseComment(declared.Doc)
	if err != nil {
		return valueType{}, fmt.Errorf("type %s: %w", name, err)
	}
	return doc.applyTo(described), nil
}

func (d declarations) keysOf(object *ast.StructType) (keys []key, _ error) {
	for _, field := range object.Fields.List {
		// The page and the schema have their own words for apiVersion and kind; see ignoredKeys.
		if types.ExprString(field.Type) == "metav1.TypeMeta" {
			continue
		}
		described, err := d.describe(field.Type)
		if err != nil {
			return nil, err
		}
		if embedded := len(field.Names) == 0; embedded {
			keys = append(keys, described.keys...)
			continue
		}
		k, err := keyOf(field, described)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", field.Names[0], err)
		}
		keys = append(keys, k)
	}
	return keys, nil
}

func keyOf(field *ast.Field, described valueType) (key, error) {
	var tag reflect.StructTag
	if field.Tag != nil {
		tag = reflect.StructTag(strings.Trim(field.Tag.Value, "`"))
	}
	name, options, _ := strings.Cut(tag.Get("json"), ",")
	if name == "" {
		return key{}, fmt.Errorf("it has no key; give it a tag such as %s", `json:"name,omitempty"`)
	}
	doc, err := parseComment(field.Doc)
	if err != nil {
		return key{}, err
	}

	// A class's author does not know the Go name, so "Zone is the zone." becomes "The zone."
	description, ok := strings.CutPrefix(doc.text, field.Names[0].Name+" ")
	if !ok {
		return key{}, fmt.Errorf("it has no description; give it a comment that begins with %s", field.Names[0])
	}
	description = strings.TrimPrefix(strings.TrimPrefix(description, "is "), "are ")
	return key{
		name: name, description: strings.ToUpper(description[:1]) + description[1:], required: options != "omitempty",
		defaultValue: doc.markers["default"], right: doc.markers["right"], see: doc.markers["see"], valueType: doc.applyTo(described),
	}, nil
}

// comment is a doc comment, with its text on one line.
type comment struct {
	text    string
	markers map[string]string
}

var markerNames = []string{"type", "accepts", "default", "right", "see"}

func parseComment(doc *ast.CommentGroup) (comment, error) {
	var words []string
	markers := map[string]string{}
	for line := range strings.Lines(doc.Text()) {
		marker, isMarker := strings.CutPrefix(strings.TrimSpace(line), "+")
		if !isMarker {
			words = append(words, strings.Fields(line)...)
			continue
		}
		name, value, _ := strings.Cut(marker, "=")
		if !slices.Contains(markerNames, name) {
			return comment{}, fmt.Errorf("the marker +%s is unknown; use one of %s", name, strings.Join(markerNames, ", "))
		}
		markers[name] = value
	}
	return comment{strings.Join(words, " "), markers}, nil
}

func (c comment) applyTo(described valueType) valueType {
	described.name = cmp.Or(c.markers["type"], described.name)
	if accepts := c.markers["accepts"]; accepts != "" {
		// A list with this marker is read in its own way, so its Go type does not limit its items either.
		described.accepts, described.item = strings.Split(accepts, ","), nil
	}
	return described
}

// ignoredKeys may stand in a providerSpec with any value, and have no effect.
var ignoredKeys = []struct {
	names       []string
	description string
}{
	{[]string{"apiVersion", "kind"}, "Ignored. A program that writes a class may set them to `vcd.gardener.cloud/v1alpha1` and `ProviderSpec`."},
	{[]string{"apiUrl", "vpcID", "backendPortalToken", "vpcToken"}, "For the FPT Cloud portal. Ignored with a warning, and never printed."},
}
