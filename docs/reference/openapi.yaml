openapi: 3.1.0
info:
  title: Sluice
  version: 0.2.0
  description: >-
    What meters used, as `sluice-worker` serves it. docs/guides/query.md is the guide. Times in replies are
    ISO 8601, with the offset of `TIME_ZONE`.
servers:
  - url: http://localhost:9464
security:
  - token: []
  - {}

paths:
  /usage:
    get:
      operationId: totals
      summary: Totals, by series and period
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/device'
        - $ref: '#/components/parameters/interval'
        - $ref: '#/components/parameters/resolution'
        - name: every
          in: query
          description: Cuts the range into periods. Give a length that divides a day, such as `15m`, `1h` or `1d`, or `1mo`.
          schema: { type: string }
        - name: groupBy
          in: query
          description: Adds up the series that share these tags. `device` stands for the device.
          schema: { type: array, items: { type: string } }
        - name: peak
          in: query
          description: Adds the highest window of this length, such as `15m`, as a rate per hour.
          schema: { type: string }
        - name: estimate
          in: query
          description: Fills the gaps with estimates, and gives their amount beside each value.
          schema: { type: boolean }
      responses:
        '200': { $ref: '#/components/responses/Totals' }
        default: { $ref: '#/components/responses/Error' }
    post:
      operationId: postTotals
      summary: Totals, also by tariff band and account
      requestBody:
        required: true
        description: At most 2 MiB. The URL takes no parameters.
        content:
          application/json:
            schema: { $ref: '#/components/schemas/Query' }
      responses:
        '200': { $ref: '#/components/responses/Totals' }
        default: { $ref: '#/components/responses/Error' }

  /usage/gaps:
    get:
      operationId: gaps
      summary: The spans that lack readings
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/device'
        - $ref: '#/components/parameters/interval'
      responses:
        '200':
          description: The gaps.
          content:
            application/json:
              schema:
                type: object
                required: [rows, warnings]
                properties:
                  rows: { type: array, items: { $ref: '#/components/schemas/Gap' } }
                  warnings: { $ref: '#/components/schemas/Warnings' }
        default: { $ref: '#/components/responses/Error' }

  /usage/events:
    get:
      operationId: events
      summary: What happened in the readings, and puts totals in doubt
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/device'
      responses:
        '200':
          description: The events.
          content:
            application/json:
              schema:
                type: object
                required: [rows, warnings]
                properties:
                  rows: { type: array, items: { $ref: '#/components/schemas/Event' } }
                  warnings: { $ref: '#/components/schemas/Warnings' }
        default: { $ref: '#/components/responses/Error' }

  /usage/versions:
    get:
      operationId: versions
      summary: Every version of each reading, as the journal keeps it
      parameters:
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/device'
      responses:
        '200':
          description: The versions of each reading, from the oldest to the newest.
          content:
            application/json:
              schema:
                type: object
                required: [rows, warnings]
                properties:
                  rows: { type: array, items: { $ref: '#/components/schemas/Version' } }
                  warnings: { $ref: '#/components/schemas/Warnings' }
        default: { $ref: '#/components/responses/Error' }

  /usage/meter:
    get:
      operationId: meterByParameter
      summary: As /meters/{id}, also for the ids `.` and `..`, which a path cannot hold
      parameters:
        - { name: id, in: query, required: true, schema: { type: string } }
      responses:
        '200': { $ref: '#/components/responses/Meter' }
        default: { $ref: '#/components/responses/Error' }

  /meters:
    get:
      operationId: meters
      summary: Finds device ids
      parameters:
        - name: q
          in: query
          description: Text that the ids contain, in any case.
          schema: { type: string, default: '' }
        - name: limit
          in: query
          schema: { type: integer, minimum: 1, maximum: 1000, default: 20 }
      responses:
        '200':
          description: The first ids that match. One that is just `q` comes before the others.
          content:
            application/json:
              schema: { type: array, items: { type: string } }
        default: { $ref: '#/components/responses/Error' }

  /meters/{id}:
    get:
      operationId: meter
      summary: What `sluice meter --json` prints
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        '200': { $ref: '#/components/responses/Meter' }
        default: { $ref: '#/components/responses/Error' }

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The setting `HTTP_TOKEN`. Without it, these routes answer only on loopback.

  parameters:
    from:
      name: from
      in: query
      required: true
      description: A date, a minute such as `2026-07-01T10:05`, or `today`, `yesterday`, `this-month` or `last-month`. Without an offset it is in `TIME_ZONE`.
      schema: { type: string }
    to:
      name: to
      in: query
      required: true
      description: The end, which is not included. It is written as `from` is.
      schema: { type: string }
    device:
      name: device
      in: query
      description: A device id. It may be repeated. Without it, the answer is about every device.
      schema: { type: array, items: { type: string, minLength: 1 } }
    interval:
      name: interval
      in: query
      description: How often the devices report, such as `15m`. With `auto`, each is judged by its own readings.
      schema: { type: string, default: auto }
    resolution:
      name: resolution
      in: query
      description: The one tier to read, such as `1m`.
      schema: { type: string }

  responses:
    Totals:
      description: The totals, and the warnings that concern the whole answer.
      content:
        application/json:
          schema:
            type: object
            required: [rows, warnings]
            properties:
              rows: { $ref: '#/components/schemas/Rows' }
              warnings: { $ref: '#/components/schemas/Warnings' }
    Meter:
      description: What is known of the device.
      content:
        application/json:
          schema: { $ref: '#/components/schemas/Meter' }
    Error:
      description: |
        - 400: the query is wrong, cannot be answered exactly, or would give over 100,000 rows.
        - 401: the token is missing or wrong.
        - 403: no token is set, and the worker or the request's `Host` is not on loopback.
        - 404: the device is unknown.
        - 413: the body is too large.
        - 429: too many queries are waiting. Try again after `Retry-After` seconds.
        - 503: InfluxDB fails, the settings do not fit what it holds, or the worker is stopping.
      content:
        application/json:
          schema:
            type: object
            required: [statusCode, message]
            properties:
              statusCode: { type: integer }
              error: { type: string }
              message: { type: string, description: The cause. }

  schemas:
    Query:
      type: object
      description: The parameters of `GET /usage`, with `bands` and `accounts`.
      required: [from, to]
      additionalProperties: false
      properties:
        from: { type: string }
        to: { type: string }
        device: { $ref: '#/components/schemas/OneOrSeveral' }
        groupBy: { $ref: '#/components/schemas/OneOrSeveral' }
        every: { type: string }
        peak: { type: string }
        estimate: { type: boolean }
        interval: { type: string }
        resolution: { type: string }
        bands: { $ref: '#/components/schemas/Tariff' }
        accounts: { type: array, items: { $ref: '#/components/schemas/Account' } }
    OneOrSeveral:
      oneOf: [{ type: string }, { type: array, items: { type: string } }]
    Tariff:
      type: object
      required: [bands]
      additionalProperties: false
      properties:
        timeZone: { type: string }
        holidays: { type: array, items: { type: string, format: date } }
        bands:
          type: array
          description: The first band that matches wins, and the last has no conditions.
          minItems: 1
          maxItems: 200
          items:
            type: object
            required: [name]
            additionalProperties: false
            properties:
              name: { type: string }
              months: { type: array, items: { type: integer, minimum: 1, maximum: 12 } }
              days:
                type: array
                items: { type: string, enum: [mon, tue, wed, thu, fri, sat, sun, holiday] }
              from: { type: string, examples: ['22:00'] }
              to: { type: string, examples: ['07:00'] }
    Account:
      type: object
      description: An account holds a meter for a time. A time that is left out is open.
      required: [device, account]
      additionalProperties: false
      properties:
        device: { type: string }
        account: { type: string }
        from: { type: [string, 'null'] }
        to: { type: [string, 'null'] }

    Time: { type: string, format: date-time }
    Tags: { type: object, additionalProperties: { type: string } }
    Values:
      type: object
      additionalProperties: { type: [number, string, boolean, 'null'] }
    Warnings:
      type: array
      items:
        type: object
        required: [kind, text]
        properties:
          kind:
            type: string
            description: docs/reference/wrong-bills.md lists the kinds. A `note` puts no total in doubt.
          text: { type: string }
    Rows:
      type: array
      items:
        type: object
        description: One total. It has only the keys that apply to the query.
        required: [values, samples, expectedSamples, warnings]
        properties:
          device: { type: string }
          tags: { $ref: '#/components/schemas/Tags' }
          from: { $ref: '#/components/schemas/Time' }
          to: { $ref: '#/components/schemas/Time' }
          band: { type: string }
          account: { type: string, description: It is empty for usage that no account holds. }
          values: { $ref: '#/components/schemas/Values' }
          samples: { type: integer }
          expectedSamples: { type: integer }
          warnings: { $ref: '#/components/schemas/Warnings' }
    Gap:
      type: object
      required: [device, tags, from, to, missingSamples]
      properties:
        device: { type: string }
        tags: { $ref: '#/components/schemas/Tags' }
        from: { $ref: '#/components/schemas/Time' }
        to: { $ref: '#/components/schemas/Time' }
        missingSamples: { type: integer }
    Event:
      type: object
      required: [device, tags, kind, from, to, amount, text]
      properties:
        device: { type: string }
        tags: { $ref: '#/components/schemas/Tags' }
        kind: { type: string }
        from: { $ref: '#/components/schemas/Time' }
        to: { $ref: '#/components/schemas/Time' }
        amount: { type: [number, 'null'] }
        text: { type: string }
    Version:
      type: object
      required: [device, tags, timestamp, published, values]
      properties:
        device: { type: string }
        tags: { $ref: '#/components/schemas/Tags' }
        timestamp: { $ref: '#/components/schemas/Time' }
        published: { $ref: '#/components/schemas/Time' }
        values: { $ref: '#/components/schemas/Values' }
    Meter:
      type: object
      description: Its gaps and events are those of the last seven days.
      required:
        [device, timeZone, reporting, series, today, yesterday, gaps, events, deadLetters, warnings]
      properties:
        device: { type: string }
        timeZone: { type: string }
        reporting: { type: boolean }
        series:
          type: array
          items:
            type: object
            required: [tags, lastReading, intervalMinutes, reporting]
            properties:
              tags: { $ref: '#/components/schemas/Tags' }
              lastReading:
                type: object
                required: [time, values]
                properties:
                  time: { $ref: '#/components/schemas/Time' }
                  values: { $ref: '#/components/schemas/Values' }
              intervalMinutes: { type: [number, 'null'] }
              reporting: { type: boolean }
        today: { $ref: '#/components/schemas/Rows' }
        yesterday: { $ref: '#/components/schemas/Rows' }
        gaps: { type: array, items: { $ref: '#/components/schemas/Gap' } }
        events: { type: array, items: { $ref: '#/components/schemas/Event' } }
        deadLetters:
          type: array
          items:
            type: object
            required: [messageId, published, reasons, detail]
            properties:
              messageId: { type: string }
              published: { $ref: '#/components/schemas/Time' }
              reasons: { type: array, items: { type: string } }
              detail: { type: string }
        warnings: { $ref: '#/components/schemas/Warnings' }
