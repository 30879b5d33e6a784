// Package openapi checks requests to VCD's JSON API, and their replies, against VMware's OpenAPI description. That file
// is not part of this repository.
package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

const (
	basePath = "/cloudapi"
	// resource is the name by which the compiler knows the definitions.
	resource = "urn:openapi"
)

// Description is a file in the format Swagger 2.0. It is safe for concurrent use.
type Description struct {
	document document

	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

type document struct {
	Paths      map[string]map[string]json.RawMessage
	Parameters map[string]parameter
	// Definitions holds JSON schemas, which have no fixed shape.
	Definitions map[string]schema
}

type operation struct {
	Parameters []parameter
	Responses  map[string]struct{ Schema reference }
}

type parameter struct {
	reference
	Name, In string
	Required bool
	Maximum  int
	Schema   reference
}

type reference struct {
	Ref string `json:"$ref"`
}

// name returns the last word of the reference.
func (r reference) name() string { return r.Ref[strings.LastIndex(r.Ref, "/")+1:] }

// Parse reads a description in YAML or JSON. It adds the newer fields, by the name of their definition, since the file
// may be older than the API versions that the simulator offers.
func Parse(text []byte, newerFields map[string][]string) (*Description, error) {
	d := &Description{compiler: jsonschema.NewCompiler()}
	if err := yaml.Unmarshal(text, &d.document); err != nil {
		return nil, err
	}
	if len(d.document.Paths) == 0 || len(d.document.Definitions) == 0 {
		return nil, errors.New("it has no paths or no definitions, so it is not in the format Swagger 2.0")
	}
	d.compiler.DefaultDraft(jsonschema.Draft4)
	d.compiler.UseRegexpEngine(compilePattern)
	return d, d.compiler.AddResource(resource, schema{"definitions": closeAll(d.document.Definitions, newerFields)})
}

// compilePattern lets a pattern that Go cannot read match anything. A few in the file use Java's lookahead.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if compiled, err := regexp.Compile(pattern); err == nil {
		return compiled, nil
	}
	return regexp.Compile("")
}

// Check returns all that is wrong with an exchange.
func (d *Description) Check(e rest.Exchange) error {
	path, query, _ := strings.Cut(strings.TrimPrefix(e.Path, basePath), "?")
	op, err := d.operationOf(e.Method, path)
	if err != nil {
		return err
	}
	errs := []error{checkQuery(op, query)}
	body := slices.IndexFunc(op.Parameters, func(p parameter) bool { return p.In == "body" })
	switch {
	case body >= 0:
		errs = append(errs, d.validate("the request", op.Parameters[body].Schema.name(), e.RequestBody))
	case len(e.RequestBody) > 0:
		errs = append(errs, errors.New("the request has a body, and the route takes none"))
	}

	response, listed := op.Responses[strconv.Itoa(e.Status)]
	switch {
	case e.Status == http.StatusUnauthorized && len(e.ReplyBody) == 0:
	case e.Status >= http.StatusBadRequest:
		// The file's preamble allows errors on every route.
		errs = append(errs, d.validate("the error", "Error", e.ReplyBody))
	case !listed:
		errs = append(errs, fmt.Errorf("the route never answers with the status %d", e.Status))
	case response.Schema.Ref != "":
		errs = append(errs, d.validate("the reply", response.Schema.name(), e.ReplyBody))
	case len(e.ReplyBody) > 0:
		errs = append(errs, errors.New("the reply has a body, and the route sends none"))
	}
	return errors.Join(errs...)
}

// operationOf returns the operation of the path that fits and has the fewest placeholders, with its parameters resolved.
func (d *Description) operationOf(method, path string) (operation, error) {
	method, given := strings.ToLower(method), strings.Split(strings.TrimSuffix(path, "/"), "/")
	var best string
	for pattern, item := range d.document.Paths {
		fits := slices.EqualFunc(strings.Split(strings.TrimSuffix(pattern, "/"), "/"), given, func(p, g string) bool { return p == g || strings.HasPrefix(p, "{") })
		if fits && item[method] != nil && (best == "" || strings.Count(pattern, "{") < strings.Count(best, "{")) {
			best = pattern
		}
	}
	var op operation
	if best == "" {
		return op, errors.New("the description has no such route")
	}
	if err := json.Unmarshal(d.document.Paths[best][method], &op); err != nil {
		return op, fmt.Errorf("reading the description of %s: %w", best, err)
	}
	for i, p := range op.Parameters {
		if p.Ref != "" {
			op.Parameters[i] = d.document.Parameters[p.name()]
		}
	}
	return op, nil
}

func checkQuery(op operation, query string) error {
	// A filter may hold bare semicolons, which url.ParseQuery refuses.
	given, err := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B"))
	errs := []error{err}
	for _, p := range op.Parameters {
		if p.In != "query" {
			continue
		}
		if p.Required && !given.Has(p.Name) {
			errs = append(errs, fmt.Errorf("the query parameter %s is required", p.Name))
		}
		if number, _ := strconv.Atoi(given.Get(p.Name)); p.Maximum > 0 && number > p.Maximum {
			errs = append(errs, fmt.Errorf("the query parameter %s is %d, and may be %d at most", p.Name, number, p.Maximum))
		}
		given.Del(p.Name)
	}
	for name := range given {
		errs = append(errs, fmt.Errorf("the route has no query parameter %s", name))
	}
	return errors.Join(errs...)
}

func (d *Description) validate(what, definition string, body []byte) error {
	d.mu.Lock()
	compiled, err := d.compiler.Compile(resource + "#/definitions/" + definition)
	d.mu.Unlock()
	if err != nil {
		return fmt.Errorf("compiling the definition %q: %w", definition, err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err == nil {
		dropNulls(value)
		err = compiled.Validate(value)
	}
	if err != nil {
		return fmt.Errorf("%s is no %s: %w", what, definition, err)
	}
	return nil
}
