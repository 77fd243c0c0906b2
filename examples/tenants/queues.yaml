# A YuniKorn file. Each namespace gets a queue of its own below root.teams, and each user at most
# 3 CPUs across them. Only the sre group may ask for root.prod.
partitions:
  - name: default
    placementrules:
      - name: provided
      - name: tag
        value: namespace
        create: true
        parent: {name: fixed, value: teams}
    queues:
      - name: root
        queues:
          - name: prod
            submitacl: " sre"
            resources:
              guaranteed: {vcore: 4}
          - name: teams
            parent: true
            submitacl: "*"
            childtemplate:
              resources:
                max: {vcore: 4}
            limits:
              - users: ["*"]
                maxresources: {vcore: 3}
