# Own captures. What describes one capture goes in its capture.yaml.
