package config

import (
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// withNodes returns a cloud that has the bounds of these --nodes values.
func withNodes(values []string) (Cloud, error) {
	var cloud Cloud
	given := map[string]bool{}
	for _, value := range values {
		minSize, maxSize, name, err := splitNodes(value)
		if err != nil {
			return Cloud{}, err
		}
		if given[name] {
			return Cloud{}, invalid("--nodes names the group %q twice", name)
		}
		given[name] = true
		cloud.Groups = append(cloud.Groups, name)
		cloud.opts = append(cloud.opts, nodegroup.WithBounds(name, minSize, maxSize))
	}
	return cloud, nil
}

// splitNodes splits MIN:MAX:REST.
func splitNodes(value string) (minSize, maxSize int, rest string, err error) {
	fields := strings.SplitN(value, ":", 3)
	if len(fields) == 3 {
		minSize, minErr := strconv.Atoi(strings.TrimSpace(fields[0]))
		maxSize, maxErr := strconv.Atoi(strings.TrimSpace(fields[1]))
		if rest = strings.TrimSpace(fields[2]); minErr == nil && maxErr == nil && 0 <= minSize && minSize <= maxSize && rest != "" {
			return minSize, maxSize, rest, nil
		}
	}
	return 0, 0, "", invalid("--nodes %q is not MIN:MAX:NAME with 0 <= MIN <= MAX", value)
}
