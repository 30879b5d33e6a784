package main

import (
	"cmp"
	"fmt"
	"strings"
)

// The generated tables stand between these two lines of the page. The rest of it is written by hand.
const (
	beginTables = "<!-- Generated from pkg/api/v1alpha1 by go generate ./pkg/api/... Edit the comments there. -->\n"
	endTables   = "<!-- End of the generated tables. -->\n"
)

const tableHead = "| Key | Type | Default | Right | Meaning |\n|---|---|---|---|---|\n"

// renderPage returns the page with new tables in the place of its old ones.
func renderPage(oldPage string, spec valueType) (string, error) {
	before, rest, _ := strings.Cut(oldPage, beginTables)
	_, after, found := strings.Cut(rest, endTables)
	if !found {
		return "", fmt.Errorf("%s has no place for the tables; add the lines %q and %q", pageFile, beginTables, endTables)
	}

	tables := table("", spec.keys)
	for _, ignored := range ignoredKeys {
		tables += row("`"+strings.Join(ignored.names, "`, `")+"`", "any", "none", "–", ignored.description)
	}
	return before + beginTables + "\n" + tables + nestedTables("", spec.keys) + "\n" + endTables + after, nil
}

func table(prefix string, keys []key) string {
	text := tableHead
	for _, k := range keys {
		defaultValue, meaning := cmp.Or(k.defaultValue, "none"), k.description
		if k.required {
			defaultValue = "required"
		}
		if k.see != "" {
			meaning += " See " + k.see + "."
		}
		text += row("`"+prefix+k.name+"`", k.valueType.name, defaultValue, cmp.Or(k.right, "–"), meaning)
	}
	return text
}

// nestedTables returns a heading and a table for each key that holds an object or a list of objects.
func nestedTables(prefix string, keys []key) (text string) {
	for _, k := range keys {
		path, members := prefix+k.name, k.valueType.keys
		memberPrefix := path + "."
		if item := k.valueType.item; item != nil {
			memberPrefix, members = path+"[].", item.keys
		}
		if members != nil {
			text += "\n### " + path + "\n\n" + table(memberPrefix, members) + nestedTables(memberPrefix, members)
		}
	}
	return text
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}
