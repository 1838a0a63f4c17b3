<case uuid="@NUMBER@" type="item" elapsed-ms="1">
  <request method="GET" path="/fresh"/>
  <response status="200">
    <header name="Content-Type">application/json</header>
    <body>{"id": 7, "name": "kettle", "price": 24, "in_stock": true, "request": "c0ffee"}</body>
  </response>
</case>
