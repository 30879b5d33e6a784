package cloudinit

import (
	"errors"
	"regexp"
	"strings"
)

var (
	jinjaHeader = regexp.MustCompile(`(?i)^##\s*template:\s*jinja\s*$`)
	// jinjaTag matches, in this order, a raw block, a comment, a variable, and the start of any other tag.
	jinjaTag = regexp.MustCompile(`(?s)\{%\s*raw\s*%\}(.*?)\{%\s*endraw\s*%\}\n?|\{#.*?#\}\n?|\{\{\s*([\w.]+)\s*\}\}|(\{[{%#])`)
)

// render fills in a jinja template. It knows variables, comments and raw blocks, and refuses the rest
// of the language rather than guess.
func render(template string, instance Instance) (string, error) {
	header, body, _ := strings.Cut(template, "\n")
	if !jinjaHeader.MatchString(header) {
		return "", errors.New("the first line of a template must be ## template: jinja")
	}
	variables := map[string]string{"ds.meta_data.instance_id": instance.ID, "ds.meta_data.local_hostname": instance.Hostname}
	for name, value := range map[string]string{"instance_id": instance.ID, "local_hostname": shortName(instance.Hostname)} {
		variables[name], variables["v1."+name] = value, value
	}

	var err error
	rendered := jinjaTag.ReplaceAllStringFunc(strings.ReplaceAll(body, "\r\n", "\n"), func(tag string) string {
		match := jinjaTag.FindStringSubmatch(tag)
		raw, variable, other := match[1], match[2], match[3]
		if other != "" {
			err = errors.New("the template has a tag that is broken, or that a simulated guest does not know")
		}
		if variable == "" {
			return raw
		}
		if value, known := variables[variable]; known {
			return value
		}
		return "CI_MISSING_JINJA_VAR/" + variable[strings.LastIndex(variable, ".")+1:]
	})
	return rendered, err
}
