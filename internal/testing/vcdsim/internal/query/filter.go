package query

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/metadata"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// filter is a parsed filter expression (VCD API Programming Guide, on filter expressions).
type filter struct {
	match func(*Row) bool
	// ids, if not nil, are the only objects that can match. It keeps a poll for
	// a few tasks cheap among thousands.
	ids []string
}

// filterParser reads this grammar:
//
//	any  = all {"," all}
//	all  = term {";" term}
//	term = "(" any ")" | field ("==" | "!=") value
type filterParser struct {
	rest    string
	columns []string
	// encodedValues says that each value is still percent-encoded.
	encodedValues bool
}

// parseFilter parses a filter as it stands in the URL. With filterEncoded, each value is decoded only after the
// expression has been split. go-vcloud-director then leaves the operators unencoded. If a client has encoded those too,
// the whole expression is decoded once first.
func parseFilter(raw string, filterEncoded bool, columns []string) (filter, *refusal.Refusal) {
	if raw == "" {
		return filter{match: func(*Row) bool { return true }}, nil
	}
	p := &filterParser{rest: raw, columns: columns, encodedValues: filterEncoded}
	var err error
	if !filterEncoded || !strings.Contains(raw, "=") {
		if p.rest, err = url.QueryUnescape(raw); err != nil {
			return filter{}, refusal.Invalid("Invalid filter: %v.", err)
		}
	}
	f, err := p.anyOf()
	if err == nil && p.rest != "" {
		err = fmt.Errorf("unexpected %q", p.rest)
	}
	if err != nil {
		return filter{}, refusal.Invalid("Invalid filter: %v.", err)
	}
	return f, nil
}

func (p *filterParser) skip(token string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *filterParser) list(separator string, item func() (filter, error)) ([]filter, error) {
	var filters []filter
	for more := true; more; more = p.skip(separator) {
		f, err := item()
		if err != nil {
			return nil, err
		}
		filters = append(filters, f)
	}
	return filters, nil
}

func (p *filterParser) anyOf() (filter, error) {
	parts, err := p.list(",", p.allOf)
	either := filter{match: func(r *Row) bool {
		return slices.ContainsFunc(parts, func(f filter) bool { return f.match(r) })
	}}
	if !slices.ContainsFunc(parts, func(f filter) bool { return f.ids == nil }) {
		for _, part := range parts {
			either.ids = append(either.ids, part.ids...)
		}
	}
	return either, err
}

func (p *filterParser) allOf() (filter, error) {
	parts, err := p.list(";", p.term)
	both := filter{match: func(r *Row) bool {
		return !slices.ContainsFunc(parts, func(f filter) bool { return !f.match(r) })
	}}
	for _, part := range parts {
		if part.ids != nil {
			both.ids = part.ids
		}
	}
	return both, err
}

var comparison = regexp.MustCompile(`^([^=!(),;]+)(==|!=)((?:\\.|[^\\(),;])*)`)

func (p *filterParser) term() (filter, error) {
	if p.skip("(") {
		f, err := p.anyOf()
		if err == nil && !p.skip(")") {
			err = errors.New("a parenthesis is not closed")
		}
		return f, err
	}
	parts := comparison.FindStringSubmatch(p.rest)
	if parts == nil {
		return filter{}, fmt.Errorf("expected a comparison with == or != at %q", p.rest)
	}
	p.rest = p.rest[len(parts[0]):]
	field, value := parts[1], parts[3]
	if p.encodedValues {
		var fieldErr, valueErr error
		field, fieldErr = url.QueryUnescape(field)
		value, valueErr = url.QueryUnescape(value)
		if err := errors.Join(fieldErr, valueErr); err != nil {
			return filter{}, err
		}
	}
	equal, err := p.equality(field, value)
	if parts[2] == "!=" {
		return filter{match: func(r *Row) bool { return !equal.match(r) }}, err
	}
	return equal, err
}

func (p *filterParser) equality(field, value string) (filter, error) {
	if key, ok := strings.CutPrefix(field, "metadata:"); ok {
		return metadataEquality(key, value)
	}
	linkColumn := HoldsLink(field) && slices.Contains(p.columns, field)
	if field == "id" || field == "href" || linkColumn {
		return linkEquality(field, value)
	}
	if !slices.Contains(p.columns, field) {
		return filter{}, fmt.Errorf("unknown field %q", field)
	}
	pattern, err := parsePattern(value)
	return filter{match: func(r *Row) bool { return pattern.matches(r.Fields[field]) }}, err
}

// linkEquality compares a field that refers to an object. The value may be a URL, a URN or a bare UUID.
func linkEquality(field, value string) (filter, error) {
	id := xmldoc.FindUUID(strings.ToLower(value))
	if id == "" {
		return filter{}, fmt.Errorf("%q is not a valid value of %s", value, field)
	}
	if HoldsLink(field) {
		return filter{match: func(r *Row) bool { return strings.HasSuffix(r.Fields[field], id) }}, nil
	}
	return filter{ids: []string{id}, match: func(r *Row) bool { return strings.HasSuffix(r.Ref.Path, id) }}, nil
}

func metadataEquality(key, value string) (filter, error) {
	kind, text, _ := strings.Cut(value, ":")
	if !slices.Contains([]string{"STRING", "NUMBER", "BOOLEAN", "DATETIME"}, kind) {
		return filter{}, fmt.Errorf("the metadata value %q does not start with its type", value)
	}
	pattern, err := parsePattern(text)
	return filter{match: func(r *Row) bool {
		typed := r.Metadata[key]
		return metadata.TypeNames[typed.Type] == kind && len(typed.Value) <= metadata.MaxSearchableLength && pattern.matches(typed.Value)
	}}, err
}

// pattern holds the parts of a value between its wildcards, in lower case.
type pattern []string

// parsePattern splits a value at its wildcards. Since API version 35, each reserved character needs a backslash, even
// if it was percent-encoded (vmware-archive/pyvcloud#711).
func parsePattern(value string) (pattern, error) {
	parts, escaped := pattern{""}, false
	for _, r := range strings.ToLower(value) {
		switch {
		case escaped || !strings.ContainsRune(`\*(),;`, r):
			parts[len(parts)-1] += string(r)
			escaped = false
		case r == '\\':
			escaped = true
		case r == '*':
			parts = append(parts, "")
		default:
			return nil, fmt.Errorf("the value %q has an unescaped %c", value, r)
		}
	}
	if escaped {
		return nil, fmt.Errorf("the value %q ends in a backslash", value)
	}
	return parts, nil
}

func (p pattern) matches(value string) bool {
	rest, ok := strings.CutPrefix(strings.ToLower(value), p[0])
	if !ok || len(p) == 1 {
		return ok && rest == ""
	}
	for _, part := range p[1 : len(p)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, p[len(p)-1])
}
