package operate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const (
	yamlA = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: file-a\n"
	yamlB = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: file-b\n"
	jsonA = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"file-a"}}`
	jsonB = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"file-b"}}`
	yamls = yamlA + "---\n" + yamlB
)

func listOf(items ...string) string {
	return `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(items, ",\n") + "]}\n"
}

// annotated is the JSON of a Namespace with one annotation, whose value is put in as it stands.
func annotated(value string) string {
	return strings.Replace(jsonA, `"name"`, `"annotations":{"note":"`+value+`"},"name"`, 1)
}

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// kubectlReads returns the namespaces that kubectl would create from a path, or none if it refuses anything there.
func kubectlReads(s *scenario.Scenario, path string) []string {
	s.T.Helper()
	result, err := s.Admin.Kubectl(s.Context(), "create", "--dry-run=server", "-o", "name", "-f", path)
	if result.ExitCode == 1 {
		s.T.Log(result.Stderr)
		return nil
	}
	s.Must(err)
	return strings.Fields(strings.ReplaceAll(result.Stdout, "namespace/", ""))
}

// renderReads is kubectlReads for `nsonboard render`.
func renderReads(t *testing.T, path string) []string {
	t.Helper()
	result := render(t, "", "-f", "testdata/docs/quota.yaml", "-f", path)
	t.Log(result.Stderr)
	if result.ExitCode != 0 {
		exits(t, result, 2, path)
		return nil
	}
	const heading = "Not opted in, and so given nothing:"
	exits(t, result, 0, heading)
	_, names, _ := strings.Cut(result.Stderr, heading)
	return strings.Fields(strings.ReplaceAll(names, ",", ""))
}

func TestRenderAndKubectlAcceptAndRefuseTheSameFiles(t *testing.T) {
	s := scenario.Shared(t)
	crlf := strings.ReplaceAll(yamls, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		return must(unicode.UTF16(order, bom).NewEncoder().String(crlf))
	}
	const bare = `{"metadata": {"name": "file-a"}}`
	for name, c := range map[string]struct {
		text       string
		namespaces int
	}{
		"YAML":                       {yamls, 2},
		"CRLF":                       {crlf, 2},
		"CR in one document":         {strings.ReplaceAll(yamlA, "\n", "\r"), 1},
		"a BOM":                      {"\ufeff" + yamls, 2},
		"a BOM after a separator":    {yamlA + "---\n\ufeff" + yamlB, 2},
		"UTF-16 LE":                  {utf16(unicode.LittleEndian, unicode.UseBOM), 2},
		"UTF-16 BE":                  {utf16(unicode.BigEndian, unicode.UseBOM), 2},
		"empty documents":            {"---\n---\n# none\n---\n" + yamls + "...\n--- # end\nnull\n---", 2},
		"a comment against ---":      {yamlA + "---# next\n" + yamlB, 2},
		"anchors":                    {"x: &a {apiVersion: v1}\nkind: List\n<<: *a\nitems: [" + jsonA + "]", 1},
		"flow style":                 {"{apiVersion: v1, kind: Namespace, metadata: {name: file-a}}", 1},
		"JSON":                       {"\n\t" + jsonA + "\n\t", 1},
		"JSON's own escapes":         {annotated(`\ud83d\ude00 \/`), 1},
		"JSON that fills a buffer":   {annotated(strings.Repeat("x", 4096-len(annotated("")))), 1},
		"a JSON stream":              {jsonA + jsonB, 2},
		"JSON between separators":    {jsonA + "\n\n---\n" + jsonB + "\n---\n", 2},
		"YAML right after JSON":      {jsonA + "\n" + yamlB, 2},
		"a list from the API server": {strings.Replace(listOf(bare), "List", "NamespaceList", 1), 1},
		"UTF-16 with no BOM":         {utf16(unicode.LittleEndian, unicode.IgnoreBOM), 0},
		"a BOM before a separator":   {yamlA + "\ufeff---\n" + yamlB, 0},
		"a directive":                {"%YAML 1.1\n---\n" + yamlA, 0},
		"an object beside ---":       {"--- " + jsonA, 0},
		"four dashes":                {yamlA + "----\n" + yamlB, 0},
		"a tab":                      {strings.Replace(yamlA, "  ", "\t", 1), 0},
		"JSON's escapes in YAML":     {yamlB + "---\n" + annotated(`\ud83d\ude00`), 0},
		"YAML after a JSON stream":   {jsonA + jsonB + "\n---\n" + yamlA, 0},
		"JSON cut short":             {jsonA + jsonB[:20], 0},
		"a JSON array":               {"[" + jsonA + "]", 0},
		"a List in a List":           {listOf(jsonA, listOf(jsonB)), 0},
		"a List with no items":       {yamlA + "---\napiVersion: v1\nkind: List\n", 0},
		"an item with no kind":       {listOf(bare), 0},
		"YAML's yes for a text":      {yamlA + "  labels: {a: yes}\n", 0},
	} {
		s.Run(name, func(s *scenario.Scenario) {
			path := saved(s.T, c.text)
			want := []string{"file-a", "file-b"}[:c.namespaces]
			if got := kubectlReads(s, path); !slices.Equal(got, want) {
				s.T.Errorf("kubectl reads %q, want %q", got, want)
			}
			if got := renderReads(s.T, path); !slices.Equal(got, want) {
				s.T.Errorf("render reads %q, want %q", got, want)
			}
		})
	}

	folder := filepath.Dir(saved(t, yamlA))
	s.Must(os.WriteFile(filepath.Join(folder, "other.YAML"), []byte(yamlB), 0o600))
	if ours, theirs := renderReads(t, folder), kubectlReads(s, folder); !slices.Equal(ours, theirs) {
		t.Errorf("in a folder, render reads %q and kubectl %q", ours, theirs)
	}
}

func TestRenderRefusesWhatKubectlWouldReadInPart(t *testing.T) {
	s := scenario.Shared(t)
	for _, c := range []struct{ text, want string }{
		{yamlA + "...\n" + yamlB, ":1: more follows this document"},
		{"---\n" + jsonA + jsonB, ":2: more follows this document"},
		{yamlB + "---\n" + jsonA + jsonB, ":6: more follows this document"},
		{strings.ReplaceAll(yamls, "\n", "\r"), "ends in a lone CR"},
		{yamlA + yamlB, `:5: the key "apiVersion" is also on line 1`},
		{yamlA + "  annotations: {a: caf\xe9}\n", ":5: this is not UTF-8"},
	} {
		path := saved(t, c.text)
		if kubectlReads(s, path) == nil {
			t.Errorf("kubectl refuses %q", c.text)
		}
		exits(t, render(t, "", "-f", path), 2, c.want)
	}
}

func TestAFaultIsToldAtItsLine(t *testing.T) {
	t.Parallel()
	const typo = "{\"apiVersion\": \"v1\", \"kind\": \"Namespace\",\n\"typo\": 1}\n"
	for _, c := range []struct{ text, want string }{
		{"---\n---\n\n# none\n--- # next\n" + yamlA + "typo: 1\n", "stdin:10: Namespace file-a: typo"},
		{strings.ReplaceAll(yamls+"typo: 1\n", "\n", "\r\n"), "stdin:10: Namespace file-b: typo"},
		{"\n" + jsonA + "\n\n" + jsonB + typo, "stdin:5: Namespace: typo"},
		{jsonA + "\n---\n" + typo, "stdin:4: Namespace: typo"},
		{listOf(jsonA, typo), "stdin:3: Namespace: typo"},
		{yamls + "--- " + jsonA, "stdin:10: only a comment may follow ---"},
		{yamls + "   typo: 1\n", "stdin:10: invalid YAML or JSON"},
		{"{\"apiVersion\": \"v1\",\n\n\"kind\": \"Namespace\"\n\"typo\": 1}", "stdin:3: invalid YAML or JSON"},
	} {
		exits(t, render(t, c.text, "-f", "-"), 2, c.want)
	}
}
